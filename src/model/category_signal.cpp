#include "model/category_signal.hpp"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "model/input_encoding.hpp"

namespace sprintnn {
namespace {

/// A one-way analysis of variance, in which a class counts as a one-hot vector. Returns how many standard
/// deviations its F statistic lies above 1.
double significance(const Table& table, const EncodedTargets& targets, int feature,
                    const std::vector<Index>& counts, Index groups) {
  const Index width = std::ssize(targets.numbers) / table.rows;
  // By the category in the upper half of the key, and by the class or the target in the lower.
  std::unordered_map<Index, double> sums;
  std::unordered_map<Index, double> totals;
  double squares = 0;
  double rows = 0;
  for (Index row = 0; row < table.rows; ++row) {
    const float code = table.value(row, feature);
    if (!(code >= 0) || counts[static_cast<std::size_t>(code)] == 0) continue;
    ++rows;
    for (Index i = 0; i < std::max<Index>(width, 1); ++i) {
      // Targets are standardised, and an outlier must not decide.
      const double value = width > 0 ? std::clamp(targets.numbers[row * width + i], -4.0F, 4.0F) : 1;
      const Index axis = width > 0 ? i : targets.classes[row];
      sums[(static_cast<Index>(code) << 32U) + axis] += value;
      totals[axis] += value;
      squares += value * value;
    }
  }
  double explained = 0;
  for (const auto& [key, sum] : sums) explained += sum * sum / static_cast<double>(counts[key >> 32U]);
  double of_mean = 0;
  for (const auto& [axis, total] : totals) of_mean += total * total / rows;
  const auto between = static_cast<double>(groups - 1);
  const double within = rows - static_cast<double>(groups);
  const double ratio = (explained - of_mean) / between / (std::max(squares - explained, 1e-12) / within);
  return (ratio - 1) / std::sqrt(2 / between + 2 / within);
}

}  // namespace

std::vector<int> features_of_noise(const Table& table, const EncodedTargets& targets, Index common) {
  constexpr Index kFewestRareCategories = 20;
  // Noise passes this in about one table of a hundred.
  constexpr double kSignificant = 2.5;
  std::vector<int> features;
  for (int feature = 0; feature < table.features(); ++feature) {
    if (table.types[feature].kind != ColumnKind::category) continue;
    std::vector<Index> counts = table.category_counts(feature);
    // An embedding has a row for every category, so it cannot leave the rare ones out.
    if (std::ranges::count_if(counts, [=](Index count) { return count >= common; }) > kMostOneHot) continue;
    // A category of one row says nothing of the variance within one, and common ones keep their inputs
    // anyway.
    std::ranges::replace_if(counts, [=](Index count) { return count < 2 || count >= common; }, 0);
    const Index groups = std::ssize(counts) - std::ranges::count(counts, 0);
    if (groups >= kFewestRareCategories &&
        !(significance(table, targets, feature, counts, groups) > kSignificant))
      features.push_back(feature);
  }
  return features;
}

}  // namespace sprintnn
