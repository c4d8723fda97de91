#include "train/levenberg_marquardt.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "matrix/ieee_mode.hpp"

namespace sprintnn {
namespace {

std::vector<double> moved_by(std::vector<double> point, double share, const std::vector<double>& step) {
  for (std::size_t i = 0; i < point.size(); ++i) point[i] += share * step[i];
  return point;
}

}  // namespace

double sum_of_squares(std::span<const double> values) {
  return std::inner_product(values.begin(), values.end(), values.begin(), 0.0);
}

JobSize size_of_lm(Index parameters, Index residuals, int iterations) {
  // The tangent passes of an iteration cost about as much as so many more columns of the Gram matrix.
  constexpr double kPassColumns = 600;
  // Most fits stall before this.
  iterations = std::min(iterations, 300);
  // An iteration waits for the GPU about as long as this many steps of training do.
  constexpr double kStepsEach = 300;
  const auto [side, depth] = std::minmax({static_cast<double>(parameters), static_cast<double>(residuals)});
  return {.training = true,
          .multiply_adds = iterations * side * (depth * (side + kPassColumns) + side * side / 3),
          .steps = iterations * kStepsEach,
          .needs_float32 = true};
}

LevenbergMarquardt::LevenbergMarquardt(LeastSquares& fit, Vector start, Vector penalties)
    : fit_(fit), point_(std::move(start)), penalties_(std::move(penalties)) {}

bool LevenbergMarquardt::iterate(Sets sets) {
  constexpr int kMostTries = 12;
  constexpr double kFirstDamping = 1e-3;
  constexpr double kLeastDamping = 1e-17;
  constexpr double kFall = 2;
  const ScopedIeeeMode mode;
  fit_.bind(sets);
  residuals_ = fit_.residuals(point_);
  by_rows_ = residuals_.size() < point_.size() && penalties_.empty();
  const double trace = fit_.make_gram(point_, by_rows_);
  Vector gradient = right_side(residuals_);
  for (std::size_t i = 0; i < penalties_.size(); ++i) gradient[i] += penalties_[i] * point_[i];
  const double start = damping_ > 0 ? std::max(damping_, kLeastDamping * trace) : kFirstDamping * trace;
  const double before = loss(point_, residuals_);
  damping_ = start;
  for (int tries = 1; tries <= kMostTries; damping_ *= 2.0 * ++tries) {
    if (!factor()) continue;
    Vector point = moved_by(point_, 1, accelerated(step_for(gradient)));
    Vector residuals = fit_.residuals(point);
    if (!(loss(point, residuals) < before)) continue;
    point_ = std::move(point);
    residuals_ = std::move(residuals);
    damping_ /= kFall;
    return true;
  }
  damping_ = std::isfinite(start) ? start : 0;
  return false;
}

double LevenbergMarquardt::loss(const Vector& point, const Vector& residuals) const {
  double sum = sum_of_squares(residuals);
  for (std::size_t i = 0; i < penalties_.size(); ++i) sum += penalties_[i] * point[i] * point[i];
  return sum;
}

bool LevenbergMarquardt::factor() {
  Vector added(by_rows_ ? residuals_.size() : point_.size(), damping_);
  for (std::size_t i = 0; i < penalties_.size(); ++i) added[i] += penalties_[i];
  return fit_.factor(added);
}

LevenbergMarquardt::Vector LevenbergMarquardt::right_side(const Vector& residuals) {
  return by_rows_ ? residuals : fit_.transposed_times(point_, residuals, nullptr);
}

LevenbergMarquardt::Vector LevenbergMarquardt::step_for(Vector right_side) {
  fit_.solve(right_side);
  for (double& value : right_side) value = -value;
  return by_rows_ ? fit_.transposed_times(point_, right_side, nullptr) : right_side;
}

/// The loss lies in a narrow, curved valley. The residuals' second derivative along the step bends the step
/// to follow it, for much less work than another matrix would take.
LevenbergMarquardt::Vector LevenbergMarquardt::accelerated(const Vector& step) {
  constexpr double kProbe = 0.1;
  Vector curvature = fit_.residuals(moved_by(point_, kProbe, step));
  const Vector behind = fit_.residuals(moved_by(point_, -kProbe, step));
  for (std::size_t i = 0; i < curvature.size(); ++i)
    curvature[i] = (curvature[i] - 2 * residuals_[i] + behind[i]) / (kProbe * kProbe);
  const Vector bend = step_for(right_side(curvature));
  // A bend that is longer than the step shows that the expansion does not reach so far.
  return sum_of_squares(bend) < sum_of_squares(step) ? moved_by(step, 0.5, bend) : step;
}

}  // namespace sprintnn
