#include "data/target_outliers.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/text.hpp"

namespace sprintnn {
namespace {

/// Reorders the values. 0 if there are none.
double quantile_of(std::vector<double>& values, double share) {
  if (values.empty()) return 0;
  const auto place = values.begin() + std::llround(share * static_cast<double>(values.size() - 1));
  std::ranges::nth_element(values, place);
  return *place;
}

/// Of the values that differ from `centre`, since a target may well be 0 in most rows.
double usual_distance(std::vector<double> values, double centre, double share) {
  std::erase(values, centre);
  for (double& value : values) value = std::abs(value - centre);
  return quantile_of(values, share);
}

}  // namespace

Spread robust_spread(std::span<const double> values) {
  std::vector<double> copy(values.begin(), values.end());
  const double median = quantile_of(copy, 0.5);
  const double quartiles = quantile_of(copy, 0.75) - quantile_of(copy, 0.25);
  return {median,
          quartiles > 0 ? quartiles / kNormalQuartileRange : usual_distance(std::move(copy), median, 0.5)};
}

std::vector<std::string> warnings_of_outliers(const Table& table, Loss loss) {
  constexpr double kUsualShare = 0.9;
  constexpr double kTimesAsFar = 100;
  std::vector<std::string> warnings;
  for (const TargetColumn& target : table.targets) {
    std::vector<double> copy = target.numbers;
    const double median = quantile_of(copy, 0.5);
    const double usual = usual_distance(std::move(copy), median, kUsualShare);
    const auto distance = [=](double value) { return std::abs(value - median); };
    const auto farthest = std::ranges::max_element(target.numbers, {}, distance);
    if (!(distance(*farthest) > kTimesAsFar * usual)) continue;
    warnings.push_back(fmt::format(
        "Warning: the target {} is {} in row {}, but nine in ten of its values lie within {:.3g} of {:.6g}. "
        "If that stands for a missing value, {}",
        in_quotes(target.name), *farthest, farthest - target.numbers.begin() + 1, usual, median,
        loss == Loss::squared
            ? "remove the row or list it under --missing; if it is real, --loss huber lets it count for less"
            : "remove the row or list it under --missing"));
  }
  return warnings;
}

}  // namespace sprintnn
