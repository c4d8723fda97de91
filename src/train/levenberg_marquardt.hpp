// Levenberg-Marquardt with geodesic acceleration, as in Transtrum and Sethna (2012).
#pragma once

#include "backend/cpu/least_squares.hpp"

namespace sprintnn {

/// Its matrix takes 8 bytes for each pair of parameters.
constexpr Index kMostLmParameters = 20000;

class LevenbergMarquardt {
 public:
  using Vector = cpu::LeastSquares::Vector;
  using Sets = cpu::LeastSquares::Sets;

  /// It lowers the sum of the squares of the residuals, plus `penalties` times those of the parameters, if
  /// given. `fit` must outlive it.
  LevenbergMarquardt(cpu::LeastSquares& fit, Vector start, Vector penalties = {});

  /// Returns false if no step gains anything. The rows may differ from call to call.
  bool iterate(Sets sets);

  [[nodiscard]] const Vector& point() const { return point_; }
  /// Those of the last call's rows, at the point.
  [[nodiscard]] const Vector& residuals() const { return residuals_; }

 private:
  [[nodiscard]] double loss(const Vector& point, const Vector& residuals) const;
  [[nodiscard]] bool factor();
  /// The damped Gauss-Newton step that would cancel these residuals, and the penalty too if `penalised`.
  [[nodiscard]] Vector step_against(Sets sets, const Vector& residuals, bool penalised);
  [[nodiscard]] Vector accelerated(Sets sets, const Vector& step);

  cpu::LeastSquares& fit_;
  Vector point_;
  Vector penalties_;
  Vector residuals_;
  cpu::GramMatrix gram_;
  bool by_rows_ = false;
  /// 0 until the first matrix gives it a scale.
  double damping_ = 0;
};

double sum_of_squares(std::span<const double> values);

}  // namespace sprintnn
