#include "divergence/cumulant.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

namespace sprintnn::divergence {
namespace {

struct Minimum {
  double theta;
  double value;
};

/// Golden-section search over log θ. Every θ gives a valid bound, so missing the best one is only cautious.
Minimum minimize_up_to(double reach, const std::function<double(double)>& cost) {
  constexpr double kLeastShare = 1e-10;
  constexpr int kSteps = 36;
  const auto probe = [&](double log_theta) {
    return Minimum{std::exp(log_theta), cost(std::exp(log_theta))};
  };
  double low = std::log(reach * kLeastShare);
  double high = std::log(reach);
  const auto inset = [&] { return (high - low) / std::numbers::phi; };
  Minimum left = probe(high - inset());
  Minimum right = probe(low + inset());
  for (int step = 0; step < kSteps; ++step) {
    if (left.value < right.value) {
      high = std::log(right.theta);
      right = std::exchange(left, probe(high - inset()));
    } else {
      low = std::log(left.theta);
      left = std::exchange(right, probe(low + inset()));
    }
  }
  const Minimum edge{reach, cost(reach)};
  return edge.value <= left.value ? edge : left;
}

}  // namespace

Cumulant sum_of_draws(Distribution cost, Index terms) {
  const auto n = static_cast<double>(terms);
  Cumulant sum{.at = {}, .mean = n * cost.mean(), .largest = n * cost.largest()};
  sum.at = [n, cost = std::move(cost)](double theta) { return n * cost.log_mgf(theta); };
  return sum;
}

Cumulant sum_of_independent(std::vector<Cumulant> parts) {
  Cumulant sum{.at = {}, .largest = 0};
  for (const Cumulant& part : parts) {
    sum.mean += part.mean;
    sum.largest += part.largest;
    sum.reach = std::min(sum.reach, part.reach);
  }
  sum.at = [parts = std::move(parts)](double theta) {
    double total = 0;
    for (const Cumulant& part : parts) total += part.at(theta);
    return total;
  };
  return sum;
}

Cumulant annealed(std::vector<Cumulant> layouts) {
  Cumulant mixture{.at = {}, .largest = 0};
  for (const Cumulant& layout : layouts) {
    mixture.mean += layout.mean / static_cast<double>(layouts.size());
    mixture.largest = std::max(mixture.largest, layout.largest);
    mixture.reach = std::min(mixture.reach, layout.reach);
  }
  mixture.at = [layouts = std::move(layouts)](double theta) {
    std::vector<Distribution::Atom> exponents;
    exponents.reserve(layouts.size());
    for (const Cumulant& layout : layouts) exponents.push_back({layout.at(theta), 1});
    return Distribution(std::move(exponents)).log_mgf(1);
  };
  return mixture;
}

double rate_at(const Cumulant& sum, double level) {
  if (level > sum.largest) return std::numeric_limits<double>::infinity();
  if (level <= sum.mean) return 0;
  const auto negated = [&](double theta) { return sum.at(theta) - theta * level; };
  return std::max(0.0, -minimize_up_to(sum.reach, negated).value);
}

double trusted_level(const Cumulant& sum) {
  if (sum.is_exact()) return sum.largest;
  const double step = sum.reach * 1e-4;
  return std::max(sum.mean, (sum.at(sum.reach) - sum.at(sum.reach - step)) / step);
}

Threshold threshold_of(const Cumulant& sum, double alpha) {
  const Minimum best =
      minimize_up_to(sum.reach, [&](double theta) { return (sum.at(theta) - std::log(alpha)) / theta; });
  return {std::min(best.value, sum.largest), !sum.is_exact() && best.theta > 0.999 * sum.reach};
}

Budget combined_budget(const std::vector<Cumulant>& parts, double alpha) {
  double summed = 0;
  for (const Cumulant& part : parts) summed += threshold_of(part, alpha).level;
  // One part with a short trusted range limits θ for all, and then the sum can be the better bound.
  return {parts.size(), summed, std::min(summed, threshold_of(sum_of_independent(parts), alpha).level)};
}

std::vector<Index> flagged_windows(std::span<const double> sums, const Threshold& threshold) {
  std::vector<Index> flagged;
  for (Index window = 0; window < std::ssize(sums); ++window) {
    if (sums[window] > threshold.level) flagged.push_back(window);
  }
  return flagged;
}

}  // namespace sprintnn::divergence
