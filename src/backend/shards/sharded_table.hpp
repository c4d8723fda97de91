// The embedding tables that are divided among the ranks, and what their lookups have cost so far.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "divergence/sharding.hpp"

namespace sprintnn {

/// Over all the ranks, in training.
struct ShardTraffic {
  Index steps = 0;
  Index spilled_steps = 0;  ///< In which any buffer overflowed.
  Index most_lookups = 0;   ///< That one rank has sent to another in a step.
  Index windows = 0;
  Index flagged_windows = 0;
};

struct ShardedTable {
  int embedding = 0;
  std::string name;
  divergence::Exchange exchange;
  divergence::ShardPlan plan;
  /// The steps over which the detection test sums the lookups.
  Index window = 1;
  ShardTraffic traffic = {};
};

struct TableShards {
  std::vector<ShardedTable> tables;
  /// Told when a table's traffic first leaves its calibration.
  std::function<void(const ShardedTable&)> on_drift = {};
};

}  // namespace sprintnn
