#include "data/error_profile.hpp"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <numeric>

namespace sprintnn {
namespace {

/// Keeps a share such as 0.9, which is not exact, from moving a rank by one.
constexpr double kRankSlack = 1e-9;

/// At a place from 0 to 1.
double interpolated_quantile(std::span<const float> sorted, double place) {
  const double index = place * static_cast<double>(sorted.size() - 1);
  const std::size_t below = std::min(static_cast<std::size_t>(index), sorted.size() - 2);
  return std::lerp(double{sorted[below]}, double{sorted[below + 1]}, index - static_cast<double>(below));
}

void fit_error_sizes(std::span<const float> predicted, std::span<const double> truths,
                     ErrorProfile& profile) {
  constexpr std::size_t kFewestRowsInBin = 200;
  constexpr std::size_t kMostBins = 20;
  constexpr float kLeastShareOfLargest = 1e-6F;
  const std::size_t rows = predicted.size();
  std::vector<std::size_t> order(rows);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::size_t row) { return predicted[row]; });
  const std::size_t in_bin = ceil_div(rows, std::clamp<std::size_t>(rows / kFewestRowsInBin, 1, kMostBins));
  for (std::size_t first = 0, end = 0; first < rows; first = end) {
    // Equal predictions share a bin, so the bins' middles rise strictly.
    end = std::min(rows, first + in_bin);
    while (end < rows && (predicted[order[end]] == predicted[order[end - 1]] || rows - end < in_bin / 2))
      ++end;
    double sum = 0;
    for (std::size_t i = first; i < end; ++i) sum += std::abs(truths[order[i]] - predicted[order[i]]);
    profile.predictions.push_back(predicted[order[(first + end) / 2]]);
    profile.sizes.push_back(
        static_cast<float>(std::min<double>(sum / static_cast<double>(end - first), FLT_MAX)));
  }
  const float least = std::max(kLeastShareOfLargest * std::ranges::max(profile.sizes), FLT_MIN);
  for (float& size : profile.sizes) size = std::max(size, least);
}

}  // namespace

ErrorProfile ErrorProfile::fit(std::span<const float> predicted, std::span<const double> truths) {
  constexpr Index kMostSteps = 200;
  ErrorProfile profile{.rows = std::ssize(predicted)};
  fit_error_sizes(predicted, truths, profile);
  std::vector<float> errors(predicted.size());
  for (std::size_t row = 0; row < errors.size(); ++row)
    errors[row] = static_cast<float>((truths[row] - predicted[row]) / profile.size_at(predicted[row]));
  std::ranges::sort(errors);
  const Index steps = std::min(profile.rows - 1, kMostSteps);
  for (Index step = 0; step <= steps; ++step)
    profile.quantiles.push_back(static_cast<float>(
        interpolated_quantile(errors, static_cast<double>(step) / static_cast<double>(steps))));
  return profile;
}

double ErrorProfile::size_at(double prediction) const {
  const std::size_t above = std::ranges::upper_bound(predictions, prediction) - predictions.begin();
  if (above == 0) return sizes.front();
  if (above == sizes.size()) return sizes.back();
  const double start = predictions[above - 1];
  return std::lerp(double{sizes[above - 1]}, double{sizes[above]},
                   (prediction - start) / (predictions[above] - start));
}

std::pair<double, double> ErrorProfile::multiples(double share) const {
  // A new error is as likely to take any of the n + 1 places among the n known ones.
  const auto count = static_cast<double>(rows);
  const double rank = std::max(1.0, std::floor((count + 1) * (1 - share) / 2 + kRankSlack));
  const double place = (rank - 1) / (count - 1);
  return {std::min(0.0, interpolated_quantile(quantiles, place)),
          std::max(0.0, interpolated_quantile(quantiles, 1 - place))};
}

double rows_to_calibrate(double share) { return std::max(2.0, std::ceil(2 / (1 - share) - 1 - kRankSlack)); }

}  // namespace sprintnn
