// Limited-memory BFGS, for any function whose value and gradient are only as exact as float32.
#pragma once

#include <deque>
#include <functional>
#include <span>
#include <vector>

namespace sprintnn {

class LbfgsMinimizer {
 public:
  /// Returns the value at `point`, and writes the gradient there. Either may be infinite or NaN.
  using Objective = std::function<double(std::span<const float> point, std::span<float> gradient)>;

  /// `converged` also stands for a point from which float32 can find no way down.
  enum class Status { running, converged, out_of_evaluations, not_finite };

  /// It converges when no part of the gradient is above `tolerance` in size. It evaluates `start` at once.
  LbfgsMinimizer(Objective objective, std::vector<float> start, double tolerance, int max_evaluations);

  /// One line search. It does nothing unless the status is `running`.
  void iterate();

  [[nodiscard]] Status status() const { return status_; }
  [[nodiscard]] std::span<const float> point() const { return current_.point; }
  [[nodiscard]] double value() const { return current_.value; }

  /// How many vectors as long as the point it may hold at once.
  static constexpr int kVectors = 32;

 private:
  struct Evaluation {
    std::vector<float> point;
    std::vector<float> gradient = {};
    /// Infinite if the value or the gradient was not finite.
    double value = 0;
  };

  /// One iteration's changes of the point and of the gradient, and their dot product.
  struct Correction {
    std::vector<float> point;
    std::vector<float> gradient;
    double curvature = 0;
  };

  Evaluation evaluate(std::vector<float> point);
  [[nodiscard]] std::vector<double> direction() const;
  /// Returns whether it found a point to move to.
  bool search_line(std::span<const double> direction);
  void move_to(Evaluation next);
  void update_status();

  Objective objective_;
  double tolerance_;
  int evaluations_left_;
  Evaluation current_;
  /// The oldest first.
  std::deque<Correction> corrections_;
  double lowest_;
  int iterations_since_lowest_ = 0;
  Status status_ = Status::running;
};

}  // namespace sprintnn
