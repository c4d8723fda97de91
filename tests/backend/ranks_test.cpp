// CPU engines that share each batch, with threads for ranks, against one engine alone.
#include "backend/shards/traffic_watch.hpp"
#include "backend/thread_ranks.hpp"

namespace sprintnn::test {
namespace {

constexpr int kRanks = 3;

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

/// Rows go to the ranks in turn, after the first `hot`.
ShardedTable dealt_table(int embedding, int rows, int hot, Index slots) {
  ShardedTable table{.embedding = embedding, .name = "", .exchange = {kRanks, 16}, .plan = {}};
  for (int row = 0; row < rows; ++row)
    table.plan.owners.push_back(row < hot ? divergence::ShardPlan::kEveryRank : row % kRanks);
  table.plan.replicated = hot;
  table.plan.shares.assign(kRanks, 1.0 / kRanks);
  table.plan.buffers.assign(kRanks, slots);
  return table;
}

void expect_shards_match_one_engine(const Case& c, int hot, Index slots) {
  SCOPED_TRACE(testing::Message() << c.name << ", " << hot << " hot rows, " << slots << " slots");
  const Problem problem(c);
  const auto train_and_predict = [&](const ChosenDevice& device) {
    const auto engine = make_engine(problem.spec, device);
    std::vector<float> result = train_one_epoch(problem, *engine);
    engine->predict(problem.rows);
    result.insert(result.end(), engine->outputs().begin(), engine->outputs().end());
    return result;
  };
  const std::vector<float> shared = on_ranks(kRanks, [&](Ranks& ranks) {
    ChosenDevice device = unlike_the_others(ranks);
    const int last = static_cast<int>(c.embeddings.size()) - 1;
    device.shards = std::make_shared<TableShards>();
    const ShardTraffic& traffic =
        device.shards->tables.emplace_back(dealt_table(last, c.embeddings[last].categories, hot, slots))
            .traffic;
    std::vector<float> result = train_and_predict(device);
    EXPECT_EQ(traffic.steps, ceil_div(c.rows, c.batch));
    EXPECT_EQ(traffic.spilled_steps > 0, slots < 16);
    return result;
  });
  const std::vector<float> alone = train_and_predict({});
  const std::size_t epoch = problem.initial.size() + 1;
  expect_same_epoch(std::span(shared).first(epoch), std::span(alone).first(epoch));
  EXPECT_LT(relative_error(std::span(shared).subspan(epoch), std::span(alone).subspan(epoch)), 1e-5);
}

TEST(ShardedTables, MatchOneEngineWhetherOrNotTheyHaveHotRowsOrSpill) {
  for (const Case& c : cases()) {
    if (c.embeddings.empty()) continue;
    for (const auto& [hot, slots] : {std::pair{0, c.batch}, {2, c.batch}, {2, 1}, {0, 0}})
      expect_shards_match_one_engine(c, hot, slots);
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

}  // namespace
}  // namespace sprintnn::test
