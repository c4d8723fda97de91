#include "model/number_knots.hpp"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <numbers>
#include <numeric>

namespace sprintnn {
namespace {

/// Values that cut sorted numbers into bins of equal counts. A value that fills many bins, such as the 0 of a
/// sparse column, counts as one, so that the others share the rest.
std::vector<double> bin_edges(const std::vector<double>& sorted, int bins) {
  std::vector<double> distinct;
  std::vector<double> counts;
  for (const double value : sorted) {
    if (distinct.empty() || value != distinct.back()) {
      distinct.push_back(value);
      counts.push_back(0);
    }
    ++counts.back();
  }
  if (std::ssize(distinct) <= bins + 1) return distinct;
  for (int round = 0; round < 20; ++round) {
    const double share = std::max(1.0, std::reduce(counts.begin(), counts.end()) / bins);
    for (double& count : counts) count = std::min(count, share);
  }
  std::partial_sum(counts.begin(), counts.end(), counts.begin());
  std::vector<double> edges;
  edges.reserve(bins + 1);
  for (int bin = 0; bin < bins; ++bin)
    edges.push_back(distinct[std::ranges::lower_bound(counts, counts.back() * bin / bins) - counts.begin()]);
  edges.push_back(distinct.back());
  edges.erase(std::unique(edges.begin(), edges.end()), edges.end());
  return edges;
}

/// It is 0 at `from`, and `height` at `to` and beyond.
Ramp ramp_between(double from, double to, double height) {
  return {static_cast<float>(from),
          static_cast<float>(std::clamp<double>(1 / (to - from), -FLT_MAX, FLT_MAX)),
          static_cast<float>(height)};
}

double normal_share_below(double score) { return std::erfc(-score / std::numbers::sqrt2) / 2; }

/// Of the middle of a value's ranks. The standard library has no inverse of `erfc`, so this bisects.
double normal_score(const std::vector<double>& sorted, double value) {
  const auto [first, end] = std::ranges::equal_range(sorted, value);
  const double share = static_cast<double>((first - sorted.begin()) + (end - sorted.begin()) + 1) /
                       static_cast<double>(2 * sorted.size() + 2);
  double score = 0;
  for (int halvings = 0; halvings < 24; ++halvings)
    score += std::ldexp(normal_share_below(score) < share ? 4 : -4, -halvings);
  return score;
}

}  // namespace

std::vector<Ramp> bin_ramps(const std::vector<double>& sorted, int bins) {
  const std::vector<double> edges = bin_edges(sorted, bins);
  const double median = sorted[sorted.size() / 2];
  std::vector<Ramp> ramps;
  for (std::size_t i = 1; edges.size() > 2 && i < edges.size(); ++i) {
    const bool above = edges[i] - median > median - edges[i - 1];
    ramps.push_back(above ? ramp_between(edges[i - 1], edges[i], 1)
                          : ramp_between(edges[i], edges[i - 1], 1));
  }
  return ramps;
}

std::array<Ramp, kQuantileRamps> quantile_ramps(const std::vector<double>& sorted) {
  // The knots lie evenly in the score, so that the tails get as many as the middle.
  constexpr double kScoreStep = 0.17;
  constexpr int kHalf = kQuantileRamps / 2;
  const double median = sorted[sorted.size() / 2];
  std::array<Ramp, kQuantileRamps> ramps{};
  std::size_t count = 0;
  for (const int side : {-1, 1}) {
    double from = median;
    for (int knot = 1; knot <= kHalf; ++knot) {
      const double share = knot < kHalf ? normal_share_below(side * knot * kScoreStep) : side > 0 ? 1 : 0;
      const double to = sorted[std::lround(share * static_cast<double>(sorted.size() - 1))];
      if (side * (to - from) <= 0) continue;
      ramps.at(count++) = ramp_between(from, to, normal_score(sorted, to) - normal_score(sorted, from));
      from = to;
    }
  }
  return ramps;
}

}  // namespace sprintnn
