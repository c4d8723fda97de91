#include "model/category_signal.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <unordered_map>

#include "data/features.hpp"
#include "model/input_encoding.hpp"

namespace sprintnn {
namespace {

/// A one-way analysis of variance, in which a class counts as a one-hot vector.
struct Variances {
  /// The sums of squares between the categories and within them, and their degrees of freedom.
  double between = 0;
  double within = 0;
  double between_freedom = 0;
  double within_freedom = 0;

  /// How many standard deviations the F statistic lies above 1.
  [[nodiscard]] double significance() const {
    const double ratio = between / between_freedom / (std::max(within, 1e-12) / within_freedom);
    return (ratio - 1) / std::sqrt(2 / between_freedom + 2 / within_freedom);
  }

  /// The adjusted R², which is near 0 for noise however many categories there are.
  [[nodiscard]] double explained_share() const {
    return 1 - within / within_freedom / ((between + within) / (between_freedom + within_freedom));
  }
};

/// `code_of(row)` indexes `counts`. Rows with no code, and categories with a count of 0, are left out.
template <class CodeOf>
Variances analyse_variance(const Table& table, const EncodedTargets& targets, CodeOf code_of,
                           const std::vector<Index>& counts) {
  const Index width = std::ssize(targets.numbers) / table.rows;
  // By the category in the upper half of the key, and by the class or the target in the lower.
  std::unordered_map<Index, double> sums;
  std::unordered_map<Index, double> totals;
  double squares = 0;
  double rows = 0;
  for (Index row = 0; row < table.rows; ++row) {
    const auto code = code_of(row);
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
  const auto groups = static_cast<double>(std::ssize(counts) - std::ranges::count(counts, 0));
  return {explained - of_mean, squares - explained, groups - 1, rows - groups};
}

/// Gives each row a code for its value, or -1 for a gap, and counts the rows of each.
std::vector<int> codes_of_values(const Table& table, int feature, std::vector<Index>& counts) {
  std::unordered_map<float, int> known;
  std::vector<int> codes(table.rows, -1);
  for (Index row = 0; row < table.rows; ++row) {
    const float value = table.value(row, feature);
    if (std::isnan(value)) continue;
    codes[row] = known.try_emplace(value, static_cast<int>(known.size())).first->second;
    counts.resize(known.size());
    ++counts[codes[row]];
  }
  return codes;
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
    const auto code_of = [&](Index row) { return table.value(row, feature); };
    if (groups >= kFewestRareCategories &&
        !(analyse_variance(table, targets, code_of, counts).significance() > kSignificant))
      features.push_back(feature);
  }
  return features;
}

std::vector<int> leaking_identifiers(const Table& table, const EncodedTargets& targets) {
  constexpr Index kFewestNamedIds = 10;
  constexpr Index kFewestUnnamedIds = 50;
  constexpr double kNearlyAll = 0.9;
  std::vector<int> features;
  for (int feature = 0; feature < table.features(); ++feature) {
    const ColumnType& type = table.types[feature];
    const bool named = names_identifier(table.header.name(table.roles.features[feature]));
    if (!named && std::ssize(type.categories) < kFewestUnnamedIds) continue;
    std::vector<Index> counts;
    const std::vector<int> codes = codes_of_values(table, feature, counts);
    // An id of one row cannot be on both sides of a split.
    std::ranges::replace(counts, 1, 0);
    const Index repeated = std::ssize(counts) - std::ranges::count(counts, 0);
    if (repeated < (named ? kFewestNamedIds : kFewestUnnamedIds) ||
        4 * std::reduce(counts.begin(), counts.end()) < table.rows) {
      continue;
    }
    const Variances variances =
        analyse_variance(table, targets, [&](Index row) { return codes[row]; }, counts);
    if (variances.between > 0 && variances.explained_share() >= kNearlyAll) features.push_back(feature);
  }
  return features;
}

}  // namespace sprintnn
