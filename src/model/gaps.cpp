#include "model/gaps.hpp"

#include <fmt/format.h>

#include <cmath>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "data/summary.hpp"

namespace sprintnn {

std::vector<bool> knows_gaps(const FittedModel& model) {
  std::vector<bool> known(model.schema.types.size());
  const InputMap& map = model.input_map;
  for (std::size_t input = 0; input < map.shape.size(); ++input) {
    if (map.shape[input] == InputShape::missing) known[map.source[input]] = true;
  }
  return known;
}

void GapWatch::add(const Table& table) {
  rows_ += table.rows;
  // A table of another width is refused when it is predicted.
  if (table.features() != std::ssize(known_) || !table.has_missing()) return;
  header_ = table.header;
  columns_ = table.roles.features;
  const std::vector<FeatureSummary> summaries = summarize_features(table);
  for (int feature = 0; feature < table.features(); ++feature) {
    if (known_[feature] || summaries[feature].missing == 0) continue;
    counts_[feature] += summaries[feature].missing;
    if (!refuse_) continue;
    const Table host = table.excerpt({.count = table.rows});
    Index row = 0;
    while (!std::isnan(host.value(row, feature))) ++row;
    fail<DataError>(
        "{}, row {}, {}: the value is missing, and the training data had no gaps there; fill it in, or use "
        "--gaps fill",
        table.source, table.first_row + row + 1, header_.describe(columns_[feature]));
  }
}

std::vector<std::string> GapWatch::notes() const {
  constexpr Index kMostColumnsShown = 10;
  std::vector<std::string> notes;
  Index columns = 0;
  for (std::size_t feature = 0; feature < counts_.size(); ++feature) {
    if (counts_[feature] == 0 || ++columns > kMostColumnsShown) continue;
    notes.push_back(
        fmt::format("In {}: the value is missing in {} of {}, and never was in training, so the model "
                    "fills it in; --gaps error would refuse that",
                    header_.describe(columns_[feature]), counts_[feature], count_of(rows_, "row")));
  }
  if (columns > kMostColumnsShown)
    notes.push_back(
        fmt::format("The same holds for {}", count_of(columns - kMostColumnsShown, "more column")));
  return notes;
}

}  // namespace sprintnn
