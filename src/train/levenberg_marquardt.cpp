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

LevenbergMarquardt::LevenbergMarquardt(cpu::LeastSquares& fit, Vector start, Vector penalties)
    : fit_(fit), point_(std::move(start)), penalties_(std::move(penalties)), gram_(fit.threads()) {}

bool LevenbergMarquardt::iterate(Sets sets) {
  constexpr int kMostTries = 12;
  constexpr double kFirstDamping = 1e-3;
  constexpr double kLeastDamping = 1e-17;
  constexpr double kFall = 2;
  const ScopedIeeeMode mode;
  residuals_ = fit_.residuals(sets, point_);
  by_rows_ = residuals_.size() < point_.size() && penalties_.empty();
  by_rows_ ? fit_.gram_of_rows(sets, point_, gram_) : fit_.gram_of_columns(sets, point_, gram_);
  const double trace = std::accumulate(gram_.diagonal().begin(), gram_.diagonal().end(), 0.0);
  const double start = damping_ > 0 ? std::max(damping_, kLeastDamping * trace) : kFirstDamping * trace;
  const double before = loss(point_, residuals_);
  damping_ = start;
  for (int tries = 1; tries <= kMostTries; damping_ *= 2.0 * ++tries) {
    if (!factor()) continue;
    Vector point = moved_by(point_, 1, accelerated(sets, step_against(sets, residuals_, true)));
    Vector residuals = fit_.residuals(sets, point);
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
  Vector added(gram_.diagonal().size(), damping_);
  for (std::size_t i = 0; i < penalties_.size(); ++i) added[i] += penalties_[i];
  return gram_.factor(added);
}

LevenbergMarquardt::Vector LevenbergMarquardt::step_against(Sets sets, const Vector& residuals,
                                                            bool penalised) {
  Vector step = by_rows_ ? residuals : fit_.transposed_times(sets, point_, residuals);
  for (std::size_t i = 0; penalised && i < penalties_.size(); ++i) step[i] += penalties_[i] * point_[i];
  gram_.solve(step);
  if (by_rows_) step = fit_.transposed_times(sets, point_, step);
  for (double& value : step) value = -value;
  return step;
}

/// The loss lies in a narrow, curved valley. The residuals' second derivative along the step bends the step
/// to follow it, for much less work than another matrix would take.
LevenbergMarquardt::Vector LevenbergMarquardt::accelerated(Sets sets, const Vector& step) {
  constexpr double kProbe = 0.1;
  Vector curvature = fit_.residuals(sets, moved_by(point_, kProbe, step));
  const Vector behind = fit_.residuals(sets, moved_by(point_, -kProbe, step));
  for (std::size_t i = 0; i < curvature.size(); ++i)
    curvature[i] = (curvature[i] - 2 * residuals_[i] + behind[i]) / (kProbe * kProbe);
  const Vector bend = step_against(sets, curvature, false);
  // A bend that is longer than the step shows that the expansion does not reach so far.
  return sum_of_squares(bend) < sum_of_squares(step) ? moved_by(step, 0.5, bend) : step;
}

}  // namespace sprintnn
