#include "divergence/block_estimate.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <optional>
#include <utility>

namespace sprintnn::divergence {
namespace {

constexpr double kFewestCheckedBlocks = 256;
constexpr double kFewestLongBlocks = 1024;
constexpr double kFewestEffectiveBlocks = 100;
/// While θ times the spread of a block is below this, differences between scales are noise.
constexpr double kNegligibleTilt = 0.05;
constexpr double kLongestReach = 16;
constexpr double kReachStep = 1.03;

template <class Value>
Distribution histogram_of(std::span<const Value> values) {
  const auto [least, most] = std::ranges::minmax(values);
  std::vector<std::uint32_t> counts(most - least + 1);
  for (const Value value : values) ++counts[value - least];
  std::vector<Distribution::Atom> atoms;
  for (std::size_t i = 0; i < counts.size(); ++i) {
    if (counts[i] > 0) atoms.push_back({static_cast<double>(least + i), static_cast<double>(counts[i])});
  }
  return Distribution(std::move(atoms));
}

/// Entry k is the distribution of the sums of 2^k requests.
std::vector<Distribution> block_sums(std::span<const std::uint8_t> series) {
  std::vector<Distribution> scales{histogram_of(series)};
  std::vector<std::uint32_t> sums(series.size() / 2);
  for (std::size_t i = 0; i < sums.size(); ++i) sums[i] = series[2 * i] + series[2 * i + 1];
  while (static_cast<double>(sums.size()) >= kFewestCheckedBlocks) {
    scales.push_back(histogram_of<std::uint32_t>(sums));
    for (std::size_t i = 0; i < sums.size() / 2; ++i) sums[i] = sums[2 * i] + sums[2 * i + 1];
    sums.resize(sums.size() / 2);
  }
  return scales;
}

/// Once blocks outlast the correlations, the variance of a sum is a straight line in its length.
bool variance_grows_linearly(std::span<const Distribution> scales) {
  const double slope = scales[1].variance() - scales[0].variance();
  for (int k = 2; k < std::ssize(scales); ++k) {
    const double predicted = scales[0].variance() + (std::ldexp(1.0, k) - 1) * slope;
    const double tolerance = 0.03 + 3 * std::sqrt(2 / scales[k].total_weight());
    if (!(std::abs(scales[k].variance() - predicted) < tolerance * predicted)) return false;
  }
  return true;
}

}  // namespace

BlockEstimate::BlockEstimate(Index block, std::span<const Distribution, 3> scales)
    : block_(block), single_(scales[0]), twice_(scales[1]), fourfold_(scales[2]) {
  double theta = std::min(kLongestReach, 0.1 * kNegligibleTilt / std::sqrt(fourfold_.variance()));
  while (theta <= kLongestReach && is_trusted(theta)) reach_ = std::exchange(theta, theta * kReachStep);
}

/// The difference of two scales cancels the bias from a block's edges.
double BlockEstimate::scaled(double theta) const {
  return (fourfold_.log_mgf(theta) - twice_.log_mgf(theta)) / static_cast<double>(2 * block_);
}

bool BlockEstimate::is_trusted(double theta) const {
  // At large θ the biggest block dominates, and the estimate becomes a straight line.
  if (!(fourfold_.effective_samples(theta) >= kFewestEffectiveBlocks)) return false;
  if (theta * std::sqrt(fourfold_.variance()) < kNegligibleTilt) return true;
  // Blocks shorter than a burst saturate while many of them still count; only another scale shows that.
  const auto b = static_cast<double>(block_);
  const double longer = scaled(theta);
  const double shorter = (twice_.log_mgf(theta) - single_.log_mgf(theta)) / b;
  const double tolerance = 0.05 + 6 * std::sqrt(2 / fourfold_.total_weight());
  return std::abs(shorter - longer) <= tolerance * (longer - theta * single_.mean() / b);
}

Cumulant BlockEstimate::per_request() const {
  return {.at = [*this](double theta) { return scaled(theta); },
          .mean = single_.mean() / static_cast<double>(block_),
          .reach = reach_};
}

Cumulant BlockEstimate::window(Index requests) const {
  const auto n = static_cast<double>(requests);
  const auto b = static_cast<double>(block_);
  const auto at = [*this, n, b](double theta) {
    const double variance = 1 / fourfold_.effective_samples(theta) - 1 / fourfold_.total_weight();
    const double margin = 2 * n / (4 * b) * std::sqrt(std::max(0.0, variance));
    return twice_.log_mgf(theta) + (n - 2 * b) * scaled(theta) + margin;
  };
  return {.at = at, .mean = single_.mean() * n / b, .reach = reach_};
}

std::variant<BlockEstimate, std::string> estimate_by_blocks(std::span<const std::uint8_t> series) {
  if (std::ssize(series) < kFewestRequests)
    return fmt::format("too short: a threshold needs {} requests of the site", kFewestRequests);
  // Every scale must cover the same requests, or their means would differ by the ragged end.
  const std::size_t longest_block =
      std::bit_floor(series.size() / static_cast<std::size_t>(kFewestLongBlocks));
  const std::vector<Distribution> all =
      block_sums(series.first(series.size() / longest_block * longest_block));
  const std::span<const Distribution> scales(all);
  for (std::size_t first = 0; scales[first].total_weight() >= kFewestRequests; ++first) {
    if (!variance_grows_linearly(scales.subspan(first))) continue;
    std::optional<BlockEstimate> widest;
    for (std::size_t k = first; k < first + 3 && scales[k + 2].total_weight() >= kFewestLongBlocks; ++k) {
      BlockEstimate estimate(Index{1} << k, scales.subspan(k).first<3>());
      if (estimate.reach() > (widest ? widest->reach() : 0)) widest = std::move(estimate);
    }
    if (widest) return *std::move(widest);
  }
  return fmt::format(
      "too strongly dependent: bursts, cycles or drift outlast blocks of {}, the longest that this many "
      "requests allow; trace for longer, or one phase at a time",
      std::bit_floor(series.size() / kFewestRequests));
}

}  // namespace sprintnn::divergence
