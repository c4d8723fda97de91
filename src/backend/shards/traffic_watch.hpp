// The detection test on a sharded table's remote lookups.
#pragma once

#include <span>
#include <vector>

#include "backend/shards/sharded_table.hpp"
#include "core/ranks.hpp"

namespace sprintnn {

class TrafficWatch {
 public:
  TrafficWatch(ShardedTable& table, Ranks& ranks);

  /// One step's lookups in each rank's shard.
  void record(std::span<const Index> lookups);

  /// Adds every rank's records to the table's traffic, so all must call it together. Returns whether they
  /// hold the first window to be flagged.
  bool review();

 private:
  ShardedTable& table_;
  Ranks& ranks_;
  /// By shard, for a window.
  std::vector<Index> thresholds_;
  std::vector<Index> sums_;
  Index steps_in_window_ = 0;
  /// Since the last review: 0 or 1 for each step, and for each window.
  std::vector<float> spills_;
  std::vector<float> flags_;
  Index most_lookups_ = 0;
};

}  // namespace sprintnn
