// A table spread over several devices: who owns each row, and how large the exchange buffers must be.
#pragma once

#include <span>
#include <vector>

#include "core/arithmetic.hpp"

namespace sprintnn::divergence {

/// What a rank may spend on copies of one table's rows.
constexpr Index kReplicaBytes = 64 << 20U;

struct Exchange {
  int ranks = 2;
  Index lookups = 0;          ///< That one rank makes in a step.
  double overflow = 1e-6;     ///< The probability that any buffer of any rank overflows in a step.
  Index most_replicated = 0;  ///< Rows that every rank has room to copy.
};

struct ShardPlan {
  static constexpr int kEveryRank = -1;

  std::vector<int> owners;  ///< Of each row.
  Index replicated = 0;
  std::vector<double> shares;  ///< Of all lookups, those that go to each rank's shard.
  /// The slots that a rank needs for its lookups in each other rank's shard. Overflow is rare but possible,
  /// so an exchange still needs a path for it.
  std::vector<Index> buffers;

  [[nodiscard]] Index largest_buffer() const;
};

/// Row i is looked up with weight `frequencies[i]`. A row is replicated if a rank looks it up more than once
/// a step, since its gradient is then summed over the ranks every step. The rest are balanced by frequency.
ShardPlan plan_shards(std::span<const double> frequencies, const Exchange& exchange);

/// For a shard that gets `share` of independent lookups. This is quenched: the map is known.
Index buffer_slots(double share, const Exchange& exchange);

/// The annealed size, over `maps` random maps: what a buffer needs if rows go to ranks by an unknown hash.
Index annealed_buffer_slots(std::span<const double> frequencies, const Exchange& exchange, int maps);

}  // namespace sprintnn::divergence
