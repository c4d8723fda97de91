// Levenberg-Marquardt behind the interface of an engine, so that epochs, validation and progress need know
// nothing of it.
#pragma once

#include <memory>
#include <optional>

#include "train/levenberg_marquardt.hpp"
#include "train/member.hpp"

namespace sprintnn {

/// Each step is one iteration on all of the job's training rows, and gives the loss of their values after it.
class LmEngine final : public SingleEngine {
 public:
  /// Throws `OptionError` for a job that is no least-squares fit, or is too large. `data` and `job` must
  /// outlive it.
  LmEngine(const TrainingData& data, const MemberJob& job, const ChosenDevice& device);

  /// Whether the last iteration found no step that gains anything.
  [[nodiscard]] bool has_converged() const { return converged_; }

  void bind(const Samples& samples) override { predictor_->bind(samples); }
  [[nodiscard]] const Plan& plan() const override { return predictor_->plan(); }
  [[nodiscard]] Timeline trace(const Steps& steps) override;

 private:
  void write_state(State part, std::span<const float> values) override;
  std::vector<float> read_state(State part) override;
  double train_steps(const Steps& steps) override;
  void start_prediction(const RowOrder& rows) override { predictor_->predict(rows); }
  std::span<const float> await_outputs() override { return predictor_->outputs(); }

  const MemberJob& job_;
  int threads_;
  ResidualRule rule_;
  ResidualRows rows_;
  std::unique_ptr<Engine> predictor_;
  /// Both are made when the weights are written.
  std::optional<cpu::LeastSquares> fit_;
  std::optional<LevenbergMarquardt> minimizer_;
  bool converged_ = false;
};

}  // namespace sprintnn
