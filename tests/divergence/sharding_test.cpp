#include "divergence/sharding.hpp"

#include <gtest/gtest.h>

#include <algorithm>

#include "divergence/known_sources.hpp"

namespace sprintnn::divergence {
namespace {

constexpr int kTableRows = 100'000;
constexpr Exchange kEightRanks{.ranks = 8, .lookups = 4096, .overflow = 1e-6};

/// The chance that more than `slots` of the lookups go to a shard.
double binomial_tail(double share, Index slots) {
  const auto n = static_cast<double>(kEightRanks.lookups);
  double tail = 0;
  for (Index count = slots + 1; count <= kEightRanks.lookups; ++count) {
    const auto k = static_cast<double>(count);
    tail += std::exp(std::lgamma(n + 1) - std::lgamma(k + 1) - std::lgamma(n - k + 1) + k * std::log(share) +
                     (n - k) * std::log1p(-share));
  }
  return tail;
}

TEST(DivergenceSharding, BuffersRarelyOverflowAndAreNearlyAsSmallAsPossible) {
  const double allowed = kEightRanks.overflow / (8 * 7);
  for (const double share : {0.05, 0.08, 0.125, 0.2, 0.35, 0.6}) {
    const Index slots = buffer_slots(share, kEightRanks);
    EXPECT_LE(binomial_tail(share, slots), allowed);
    EXPECT_GT(binomial_tail(share, static_cast<Index>(static_cast<double>(slots) / 1.05)), allowed) << share;
  }
  EXPECT_EQ(buffer_slots(0, kEightRanks), 0);
  EXPECT_EQ(buffer_slots(1, kEightRanks), kEightRanks.lookups);
}

TEST(DivergenceSharding, ReplicationHalvesTheLargestBufferOfAZipfTable) {
  const std::vector<double> frequencies = test::zipf_frequencies(kTableRows, 1.05, 1);
  Exchange exchange = kEightRanks;
  const Index balanced = plan_shards(frequencies, exchange).largest_buffer();
  const Index hashed = annealed_buffer_slots(frequencies, exchange, 100);
  exchange.most_replicated = kTableRows / 100;
  const ShardPlan plan = plan_shards(frequencies, exchange);
  EXPECT_LE(2 * plan.largest_buffer(), balanced);
  EXPECT_GT(hashed, balanced);
  EXPECT_EQ(std::ranges::count(plan.owners, ShardPlan::kEveryRank), plan.replicated);
  EXPECT_LE(plan.replicated, exchange.most_replicated);
  for (int rank = 0; rank < 8; ++rank)
    EXPECT_LE(std::ranges::count(plan.owners, rank), kTableRows * 5 / (4 * 8));
  RecordProperty("figures", testing::PrintToString(
                                std::vector{hashed, balanced, plan.largest_buffer(), plan.replicated}));
}

TEST(DivergenceSharding, MeasuredOverflowStaysWithinItsTarget) {
  // A target loose enough for a short run to measure.
  constexpr int kSteps = 100;
  const Exchange exchange{.ranks = 8, .lookups = 4096, .overflow = 0.2, .most_replicated = kTableRows / 100};
  const std::vector<double> frequencies = test::zipf_frequencies(kTableRows, 1.05, 1);
  const ShardPlan plan = plan_shards(frequencies, exchange);
  const std::vector<unsigned> rows = test::draw_rows(frequencies, kSteps * 8 * exchange.lookups, 2);
  const auto overflows = [&](double share_of_slots) {
    int steps = 0;
    const unsigned* row = rows.data();
    for (int step = 0; step < kSteps; ++step) {
      bool overflowed = false;
      for (int rank = 0; rank < 8; ++rank) {
        std::vector<double> used(8);
        for (Index i = 0; i < exchange.lookups; ++i) {
          const int owner = plan.owners[*row++];
          if (owner == ShardPlan::kEveryRank || owner == rank) continue;
          overflowed |= ++used[owner] > share_of_slots * static_cast<double>(plan.buffers[owner]);
        }
      }
      steps += overflowed ? 1 : 0;
    }
    return static_cast<double>(steps) / kSteps;
  };
  const double measured = overflows(1);
  EXPECT_LE(measured, exchange.overflow);
  EXPECT_GT(overflows(0.9), exchange.overflow);
  RecordProperty("figures", testing::PrintToString(measured));
}

}  // namespace
}  // namespace sprintnn::divergence
