#include "train/lbfgs.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "core/finite.hpp"

namespace sprintnn {
namespace {

constexpr std::size_t kMostCorrections = 10;
constexpr int kMostLineTrials = 25;
/// Wolfe's conditions: the shares of the first slope that the fall must reach, and that the slope may keep.
constexpr double kSufficientDecrease = 1e-4;
constexpr double kRemainingSlope = 0.9;
/// The relative rounding error of a value that was summed in float32.
constexpr double kValueNoise = 1e-6;
/// After so many iterations with no new lowest value, the steps only follow that noise.
constexpr int kMostIdleIterations = 10;

template <class Left, class Right>
double dot_in_float64(const Left& left, const Right& right) {
  double sum = 0;
  for (std::size_t i = 0; i < left.size(); ++i) sum += static_cast<double>(left[i]) * right[i];
  return sum;
}

void add_multiple(std::vector<double>& sum, double factor, std::span<const float> values) {
  for (std::size_t i = 0; i < sum.size(); ++i) sum[i] += factor * values[i];
}

struct LinePoint {
  double step = 0;
  double value = 0;
  double slope = 0;
};

/// The lowest point of the parabola through both, kept away from the ends so that the bracket shrinks.
double step_between(const LinePoint& low, const LinePoint& high) {
  const double width = high.step - low.step;
  const double excess = high.value - low.value - low.slope * width;
  const double share = excess > 0 ? -low.slope * width / (2 * excess) : 0.5;
  return low.step + std::clamp(share, 0.1, 0.5) * width;
}

/// Near a minimum the fall is smaller than the noise, and the slope must vouch for it: on a parabola, a point
/// is lower than the start exactly if its slope is less steep upwards than the first was downwards.
bool has_fallen(const LinePoint& start, const LinePoint& trial) {
  constexpr double kMostUpwardSlope = 0.8;
  if (trial.value < start.value + kSufficientDecrease * trial.step * start.slope) return true;
  return trial.value <= start.value + kValueNoise * std::abs(start.value) &&
         trial.slope <= -kMostUpwardSlope * start.slope;
}

}  // namespace

LbfgsMinimizer::LbfgsMinimizer(Objective objective, std::vector<float> start, double tolerance,
                               int max_evaluations)
    : objective_(std::move(objective)),
      tolerance_(tolerance),
      evaluations_left_(max_evaluations),
      current_(evaluate(std::move(start))),
      lowest_(current_.value) {
  update_status();
}

void LbfgsMinimizer::iterate() {
  if (status_ != Status::running) return;
  bool moved = search_line(direction());
  if (!moved && !corrections_.empty()) {
    // The curvature that they record may be that of a kink, or of noise.
    corrections_.clear();
    moved = search_line(direction());
  }
  update_status();
  if (!moved && status_ == Status::running) status_ = Status::converged;
}

LbfgsMinimizer::Evaluation LbfgsMinimizer::evaluate(std::vector<float> point) {
  --evaluations_left_;
  std::vector<float> gradient(point.size());
  const double value = objective_(point, gradient);
  const bool finite = std::isfinite(value) && all_finite(gradient);
  return {std::move(point), std::move(gradient), finite ? value : HUGE_VAL};
}

/// The two-loop recursion. Without corrections, it is the steepest descent at a length of 1.
std::vector<double> LbfgsMinimizer::direction() const {
  std::vector<double> way(current_.gradient.size());
  add_multiple(way, -1, current_.gradient);
  std::vector<double> shares(corrections_.size());
  for (std::size_t i = corrections_.size(); i-- > 0;) {
    shares[i] = dot_in_float64(corrections_[i].point, way) / corrections_[i].curvature;
    add_multiple(way, -shares[i], corrections_[i].gradient);
  }
  const Correction* const last = corrections_.empty() ? nullptr : &corrections_.back();
  const double scale = last != nullptr ? last->curvature / dot_in_float64(last->gradient, last->gradient)
                                       : 1 / std::sqrt(dot_in_float64(way, way));
  for (double& part : way) part *= scale;
  for (std::size_t i = 0; i < corrections_.size(); ++i) {
    const double back = dot_in_float64(corrections_[i].gradient, way) / corrections_[i].curvature;
    add_multiple(way, shares[i] - back, corrections_[i].point);
  }
  return way;
}

/// Wolfe's weak conditions, since at a kink of ReLU no point may meet the strong ones.
bool LbfgsMinimizer::search_line(std::span<const double> direction) {
  constexpr double kGrowth = 4;
  const LinePoint start{0, current_.value, dot_in_float64(current_.gradient, direction)};
  if (!(start.slope < 0)) return false;
  LinePoint low = start;
  std::optional<LinePoint> high;
  std::optional<Evaluation> found;
  double step = 1;
  for (int trials = 0; trials < kMostLineTrials && evaluations_left_ > 0; ++trials) {
    std::vector<float> point = current_.point;
    for (std::size_t i = 0; i < point.size(); ++i)
      point[i] = static_cast<float>(point[i] + step * direction[i]);
    Evaluation there = evaluate(std::move(point));
    const LinePoint trial{step, there.value, dot_in_float64(there.gradient, direction)};
    if (has_fallen(start, trial)) {
      found = std::move(there);
      if (trial.slope >= kRemainingSlope * start.slope) break;
      low = trial;
    } else {
      high = trial;
    }
    step = high ? step_between(low, *high) : kGrowth * step;
  }
  if (!found) return false;
  move_to(std::move(*found));
  return true;
}

void LbfgsMinimizer::move_to(Evaluation next) {
  Correction correction{next.point, next.gradient};
  for (std::size_t i = 0; i < next.point.size(); ++i) {
    correction.point[i] -= current_.point[i];
    correction.gradient[i] -= current_.gradient[i];
  }
  correction.curvature = dot_in_float64(correction.point, correction.gradient);
  // Any other would turn later directions uphill.
  if (correction.curvature > 0) corrections_.push_back(std::move(correction));
  if (corrections_.size() > kMostCorrections) corrections_.pop_front();
  current_ = std::move(next);
  iterations_since_lowest_ = current_.value < lowest_ ? 0 : iterations_since_lowest_ + 1;
  lowest_ = std::min(lowest_, current_.value);
}

void LbfgsMinimizer::update_status() {
  const auto is_small = [&](float part) { return std::abs(part) <= tolerance_; };
  if (std::isinf(current_.value)) {
    status_ = Status::not_finite;
  } else if (std::ranges::all_of(current_.gradient, is_small) ||
             iterations_since_lowest_ >= kMostIdleIterations) {
    status_ = Status::converged;
  } else if (evaluations_left_ <= 0) {
    status_ = Status::out_of_evaluations;
  }
}

}  // namespace sprintnn
