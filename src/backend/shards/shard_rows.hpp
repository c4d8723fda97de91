// The rows of a sharded table that one rank stores: first its copies of the hot ones, then those that it
// owns.
#pragma once

#include <span>
#include <vector>

#include "core/ranks.hpp"
#include "divergence/sharding.hpp"

namespace sprintnn {

class ShardRows {
 public:
  /// Both must outlive it.
  ShardRows(const divergence::ShardPlan& plan, Ranks& ranks);

  [[nodiscard]] Index count() const { return count_; }
  /// For each code, its place among them; -1 if only another rank has it.
  [[nodiscard]] const std::vector<int>& places() const { return places_; }

  /// From the whole table to the stored rows, which lie `stride` apart.
  void take(std::span<const float> whole, float* stored, Index stride) const;
  /// The way back, which every rank must take together. `whole` must be zeros.
  void assemble(const float* stored, Index stride, std::span<float> whole) const;

 private:
  const divergence::ShardPlan& plan_;
  Ranks& ranks_;
  std::vector<int> places_;
  Index count_ = 0;
};

}  // namespace sprintnn
