#include "data/summary.hpp"

#include <fmt/ranges.h>

#include <chrono>
#include <cmath>

#include "core/text.hpp"
#include "data/gpu_features.hpp"

namespace sprintnn {
namespace {

std::string date_text(double days) {
  constexpr double kFarthestDay = 1e7;
  const std::chrono::year_month_day date{std::chrono::sys_days(
      std::chrono::days(static_cast<int>(std::floor(std::clamp(days, -kFarthestDay, kFarthestDay)))))};
  return fmt::format("{}-{:02}-{:02}", int{date.year()}, unsigned{date.month()}, unsigned{date.day()});
}

}  // namespace

std::vector<FeatureSummary> summarize_features(const Table& table) {
  if (table.on_gpu) return table.on_gpu->summaries;
  const std::size_t width = table.features();
  std::vector<unsigned> missing(width);
  std::vector<float> least(width, HUGE_VALF);
  std::vector<float> greatest(width, -HUGE_VALF);
  const auto scan = [&](const auto& values) {
    for (std::size_t start = 0; start < values.size(); start += width) {
      for (std::size_t i = 0; i < width; ++i) {
        const float value = values[start + i];
        missing[i] += std::isnan(value) ? 1 : 0;
        least[i] = value < least[i] ? value : least[i];
        greatest[i] = value > greatest[i] ? value : greatest[i];
      }
    }
  };
  table.bytes.empty() ? scan(table.floats) : scan(table.bytes);
  std::vector<FeatureSummary> summaries(width);
  for (std::size_t i = 0; i < width; ++i) summaries[i] = {missing[i], least[i], greatest[i]};
  return summaries;
}

std::string describe_values(const ColumnType& type, const FeatureSummary& summary, double offset) {
  if (summary.least > summary.greatest) return "none";
  if (type.kind == ColumnKind::category)
    return fmt::format("{}: {}", type.categories.size(), list_in_quotes(type.categories, 4));
  if (type.kind == ColumnKind::date)
    return date_text(summary.least + offset) + " to " + date_text(summary.greatest + offset);
  if (offset != 0)
    return fmt::format("{:.13g} to {:.13g}", summary.least + offset, summary.greatest + offset);
  return fmt::format("{} to {}", summary.least, summary.greatest);
}

std::vector<std::string> summarize(const Table& table) {
  std::vector<std::string> kinds;
  for (const ColumnKind kind :
       {ColumnKind::number, ColumnKind::category, ColumnKind::boolean, ColumnKind::date}) {
    const Index count = std::ranges::count(table.types, kind, &ColumnType::kind);
    if (count > 1 && kind == ColumnKind::category) {
      kinds.push_back(fmt::format("{} categories", count));
    } else if (count > 0) {
      kinds.push_back(count_of(count, name_of(kind)));
    }
  }
  std::vector<std::string> lines{
      fmt::format("Read {} from {}: {}", count_of(table.rows, "row"), table.source, table.format),
      fmt::format("Features: {}", fmt::join(kinds, ", "))};
  if (const Index missing =
          std::ranges::count_if(table.floats, [](float value) { return std::isnan(value); }))
    lines.back() += fmt::format("; {} missing", count_of(missing, "value"));
  return lines;
}

}  // namespace sprintnn
