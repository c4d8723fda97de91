#include "backend/shards/shard_rows.hpp"

#include <algorithm>

namespace sprintnn {

ShardRows::ShardRows(const divergence::ShardPlan& plan, Ranks& ranks)
    : plan_(plan), ranks_(ranks), places_(plan.owners.size(), -1) {
  for (const int keeper : {divergence::ShardPlan::kEveryRank, ranks.rank}) {
    for (std::size_t code = 0; code < places_.size(); ++code) {
      if (plan.owners[code] == keeper) places_[code] = static_cast<int>(count_++);
    }
  }
}

void ShardRows::take(std::span<const float> whole, float* stored, Index stride) const {
  const std::size_t width = whole.size() / places_.size();
  for (std::size_t code = 0; code < places_.size(); ++code) {
    if (places_[code] >= 0) std::copy_n(&whole[code * width], width, stored + places_[code] * stride);
  }
}

void ShardRows::assemble(const float* stored, Index stride, std::span<float> whole) const {
  const std::size_t width = whole.size() / places_.size();
  for (std::size_t code = 0; code < places_.size(); ++code) {
    // Rank 0 answers for the hot rows, so that the sum counts each row once.
    if (std::max(plan_.owners[code], 0) == ranks_.rank)
      std::copy_n(stored + places_[code] * stride, width, &whole[code * width]);
  }
  sum_over(ranks_, whole);
}

}  // namespace sprintnn
