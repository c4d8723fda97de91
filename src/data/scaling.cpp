#include "data/scaling.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "data/gpu_features.hpp"

namespace sprintnn {
namespace {

/// Sums differences from the first row, which are exactly 0 in a constant column and keep their digits in one
/// that is far from 0.
template <class Element>
std::vector<Spread> column_spreads(std::span<const Element> values, std::size_t columns) {
  std::vector<double> sums(columns);
  std::vector<double> squares(columns);
  for (std::size_t start = 0; start < values.size(); start += columns) {
    for (std::size_t i = 0; i < columns; ++i) {
      const double difference = static_cast<double>(values[start + i]) - values[i];
      sums[i] += difference;
      squares[i] += difference * difference;
    }
  }
  std::vector<Spread> spreads(columns);
  for (std::size_t i = 0; i < columns; ++i)
    spreads[i] =
        Spread::of_differences(values[i], sums[i], squares[i], static_cast<Index>(values.size() / columns));
  return spreads;
}

Spread pooled(const std::vector<Spread>& spreads) {
  const auto count = static_cast<double>(spreads.size());
  double mean = 0;
  for (const Spread& spread : spreads) mean += spread.mean / count;
  double variance = 0;
  for (const Spread& spread : spreads)
    variance += (std::pow(spread.deviation, 2) + std::pow(spread.mean - mean, 2)) / count;
  return {mean, std::sqrt(variance)};
}

/// Pictures flattened into a table: many columns, all of whole numbers from 0 to 255, and most reaching far
/// up.
bool looks_like_pixels(const Table& table) {
  constexpr int kFewestPixels = 64;
  constexpr float kBright = 192;
  if (table.features() < kFewestPixels) return false;
  if (!table.bytes.empty()) return true;
  if (std::ranges::count(table.types, ColumnKind::number, &ColumnType::kind) < table.features()) return false;
  const auto is_whole = [](float value) { return value == std::floor(value); };
  if (!(table.on_gpu ? table.on_gpu->whole_numbers : std::ranges::all_of(table.floats, is_whole)))
    return false;
  int bright = 0;
  for (const FeatureSummary& column : summarize_features(table)) {
    if (column.least < 0 || column.greatest > 255) return false;
    if (column.greatest >= kBright) ++bright;
  }
  return 2 * bright > table.features();
}

}  // namespace

Spread Spread::of_differences(double origin, double sum, double squares, Index count) {
  const double offset = sum / static_cast<double>(count);
  return {origin + offset, std::sqrt(std::max(0.0, squares / static_cast<double>(count) - offset * offset))};
}

Spread spread_of(std::span<const double> values) { return column_spreads(values, 1).front(); }

bool holds_pictures(const Table& table) { return table.header.image || looks_like_pixels(table); }

InputMap fit_feature_scaling(const Table& table) {
  std::vector<Spread> spreads = table.on_gpu ? table.on_gpu->spreads
                                : table.bytes.empty()
                                    ? column_spreads<float>(table.floats, table.features())
                                    : column_spreads<std::uint8_t>(table.bytes, table.features());
  if (holds_pictures(table)) std::ranges::fill(spreads, pooled(spreads));
  InputMap scaling;
  for (const Spread& spread : spreads) {
    scaling.shift.push_back(static_cast<float>(spread.mean));
    const bool constant = spread.deviation < std::numeric_limits<float>::min();
    scaling.scale.push_back(constant ? 0 : static_cast<float>(1 / spread.deviation));
  }
  return scaling;
}

}  // namespace sprintnn
