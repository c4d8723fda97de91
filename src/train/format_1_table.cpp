#include "train/format_1_table.hpp"

#include <algorithm>
#include <cmath>

#include "data/cells.hpp"
#include "data/features.hpp"
#include "data/offsets.hpp"

namespace sprintnn {

Table as_in_format_1(const Table& table) {
  std::vector<Index> labelled;
  for (Index row = 0; row < table.rows; ++row) {
    const auto lacks = [&](const TargetColumn& target) {
      return !target.codes.empty() && is_missing(target.spelling(row));
    };
    if (std::ranges::none_of(table.targets, lacks)) labelled.push_back(row);
  }
  Table old = std::ssize(labelled) < table.rows ? table.subset(labelled) : table;
  for (TargetColumn& target : old.targets) target.settle(Spelling::any_number);
  if (old.floats.empty()) return old;

  std::vector<float> values(old.floats.begin(), old.floats.end());
  for (int feature = 0; feature < old.features(); ++feature) {
    const StridedColumn column{values, feature, old.features()};
    const auto& [kind, categories] = old.types[feature];
    change_offset(column, kind, old.offset(feature), 0);
    for (Index row = 0; kind == ColumnKind::category && row < old.rows; ++row) {
      if (column[row] >= 0 && is_missing(categories[static_cast<std::size_t>(column[row])]))
        column[row] = NAN;
    }
  }
  old.offsets.clear();
  old.reading.features.assign(old.features(), {.spelling = Spelling::any_number});
  const std::span<const float> view = settle_features(old, values, false);
  old.keep_floats(view, std::move(values));
  return old;
}

}  // namespace sprintnn
