// Levenberg-Marquardt with geodesic acceleration, as in Transtrum and Sethna (2012).
#pragma once

#include "devices/devices.hpp"

namespace sprintnn {

/// What `auto` weighs for at most so many iterations. Their work counts twice, for float64.
JobSize size_of_lm(Index parameters, Index residuals, int iterations);

/// Its matrix takes 8 bytes for each pair of parameters.
constexpr Index kMostLmParameters = 20000;

class LevenbergMarquardt {
 public:
  using Vector = LeastSquares::Vector;
  using Sets = LeastSquares::Sets;

  /// It lowers the sum of the squares of the residuals, plus `penalties` times those of the parameters, if
  /// given. `fit` must outlive it.
  LevenbergMarquardt(LeastSquares& fit, Vector start, Vector penalties = {});

  /// Returns false if no step gains anything. The rows may differ from call to call.
  bool iterate(Sets sets);

  [[nodiscard]] const Vector& point() const { return point_; }
  /// Those of the last call's rows, at the point.
  [[nodiscard]] const Vector& residuals() const { return residuals_; }

 private:
  [[nodiscard]] double loss(const Vector& point, const Vector& residuals) const;
  [[nodiscard]] bool factor();
  /// The right side of the damped normal equations, for a step that would cancel these residuals.
  [[nodiscard]] Vector right_side(const Vector& residuals);
  [[nodiscard]] Vector step_for(Vector right_side);
  [[nodiscard]] Vector accelerated(const Vector& step);

  LeastSquares& fit_;
  Vector point_;
  Vector penalties_;
  Vector residuals_;
  bool by_rows_ = false;
  /// 0 until the first matrix gives it a scale.
  double damping_ = 0;
};

double sum_of_squares(std::span<const double> values);

}  // namespace sprintnn
