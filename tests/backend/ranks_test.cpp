// CPU engines that share each batch, with threads for ranks, against one engine alone.
#include "backend/shards/traffic_watch.hpp"
#include "backend/thread_ranks.hpp"
#include "train/division.hpp"
#include "train/table_sharding.hpp"

namespace sprintnn::test {
namespace {

ChosenDevice unlike_the_others(Ranks& ranks) {
  const std::array schedules{Schedule::fused, Schedule::tiles, Schedule::sequential};
  return {.threads = ranks.rank == 1 ? 3 : 1, .schedule = schedules[ranks.rank], .ranks = &ranks};
}

class SharedBatches : public testing::TestWithParam<Case> {};

TEST_P(SharedBatches, MatchOneEngine) {
  const Problem problem(GetParam());
  expect_same_epoch(
      on_ranks(kRanks, [&](Ranks& ranks) { return train_one_epoch(problem, unlike_the_others(ranks)); }),
      train_one_epoch(problem, ChosenDevice{}));
}

INSTANTIATE_TEST_SUITE_P(, SharedBatches, testing::ValuesIn(cases_for_ranks()),
                         testing::PrintToStringParamName());

TEST(ShardedTables, MatchOneEngineWhetherOrNotTheyHaveHotRowsOrSpill) {
  for (const Case& c : cases()) {
    if (c.embeddings.empty()) continue;
    for (const auto& [hot, slots] : {std::pair{0, c.batch}, {2, c.batch}, {2, 1}, {0, 0}})
      expect_shards_match_one_engine(c, hot, slots, unlike_the_others);
  }
}

TEST(ShardedTables, TheWatchFlagsADriftOnOneRankThatFitsItsBuffers) {
  on_ranks(kRanks, [](Ranks& ranks) {
    ShardedTable table = dealt_table(0, 100, 0, 16);
    table.window = 16;
    TrafficWatch watch(table, ranks);
    const auto review_window = [&](std::array<Index, kRanks> lookups) {
      for (int step = 0; step < table.window; ++step) watch.record(lookups);
      return watch.review();
    };
    const std::array<Index, kRanks> usual{5, 6, 5};
    const std::array<Index, kRanks> skewed{10, 3, 3};
    EXPECT_FALSE(review_window(usual));
    EXPECT_FALSE(review_window(ranks.rank == 0 ? skewed : usual)) << "its own shard takes no traffic";
    EXPECT_TRUE(review_window(ranks.rank == 2 ? skewed : usual));
    EXPECT_FALSE(review_window(skewed)) << "only the first is reported";
    EXPECT_EQ(table.traffic.flagged_windows, 2);
    EXPECT_EQ(table.traffic.spilled_steps, 0);
    EXPECT_EQ(table.traffic.most_lookups, 10);
    return std::vector<float>();
  });
}

TEST(ExchangeBuffers, AreSizedForAGpusShareOfWholeTiles) {
  const Network network(1, {{.source = 0, .categories = 1 << 21U, .width = 16}});
  PlannedRanks ranks(2);
  const auto lookups_on = [&](ChosenDevice::Kind kind) {
    const std::array<std::string, 1> columns{"item"};
    return preview_shards(network, 100, {.kind = kind, .ranks = &ranks}, columns, {})
        ->tables.at(0)
        .exchange.lookups;
  };
  EXPECT_EQ(lookups_on(ChosenDevice::Kind::cpu), 50);
  EXPECT_EQ(lookups_on(ChosenDevice::Kind::cuda), 64);
}

}  // namespace
}  // namespace sprintnn::test
