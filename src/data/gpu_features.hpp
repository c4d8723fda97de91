#pragma once

#include <functional>
#include <span>
#include <vector>

#include "core/random.hpp"
#include "data/scaling.hpp"
#include "data/summary.hpp"

namespace sprintnn {

/// Numbers that stay in a GPU's memory, and what the host needs to know of them. Only that GPU's engines can
/// train on them or predict from them.
struct GpuFeatures {
  std::span<const float> values;
  bool column_major = false;
  std::vector<FeatureSummary> summaries = {};
  /// NaN for a column with a gap.
  std::vector<Spread> spreads = {};
  bool whole_numbers = true;
  /// Copies some rows to the host, row after row.
  std::function<std::vector<float>(const RowOrder&)> fetch = {};
};

}  // namespace sprintnn
