// Ranks that are threads, for tests of engines that share each batch.
#pragma once

#include <algorithm>
#include <barrier>
#include <cmath>
#include <future>
#include <map>
#include <stdexcept>

#include "backend/shards/sharded_table.hpp"
#include "devices/devices.hpp"
#include "support/cases.hpp"
#include "support/compare.hpp"
#include "train/epoch_runner.hpp"

namespace sprintnn::test {

constexpr int kRanks = 3;

struct Meeting {
  explicit Meeting(int ranks) : barrier(ranks), bytes(ranks), parcels(ranks) {}

  std::barrier<> barrier;
  std::vector<std::string> bytes;
  std::vector<std::span<const Parcel>> parcels;
};

class ThreadRanks final : public Ranks {
 public:
  ThreadRanks(Meeting& meeting, int own) : meeting_(meeting) {
    rank = own;
    size = static_cast<int>(meeting.bytes.size());
  }

  /// Nothing may read the values before the sum is finished, so they are spoilt until then.
  void start_sum(std::span<float> values) override {
    std::vector<float>& sums = sums_[values.data()] = std::vector<float>(values.size());
    for (const std::string& theirs : gather({reinterpret_cast<char*>(values.data()), values.size_bytes()})) {
      ASSERT_EQ(theirs.size(), values.size_bytes());
      const auto* const terms = reinterpret_cast<const float*>(theirs.data());
      for (std::size_t i = 0; i < sums.size(); ++i) sums[i] += terms[i];
    }
    std::ranges::fill(values, std::nanf(""));
  }
  void finish_sum(std::span<float> values) override {
    std::ranges::copy(sums_.at(values.data()), values.begin());
  }

  std::vector<std::string> gather(std::string_view bytes) override {
    meeting_.bytes[rank] = bytes;
    meeting_.barrier.arrive_and_wait();
    std::vector<std::string> all = meeting_.bytes;
    meeting_.barrier.arrive_and_wait();
    return all;
  }

  void exchange(std::span<const Parcel> parcels) override {
    meeting_.parcels[rank] = parcels;
    meeting_.barrier.arrive_and_wait();
    for (int other = 0; other < size; ++other) {
      const std::span<const std::byte> sent = meeting_.parcels[other][rank].out;
      ASSERT_EQ(sent.size(), parcels[other].in.size());
      std::ranges::copy(sent, parcels[other].in.begin());
    }
    meeting_.barrier.arrive_and_wait();
  }

  void abort(int /*status*/) override { throw std::logic_error("an engine does not end the job"); }

 private:
  Meeting& meeting_;
  std::map<const float*, std::vector<float>> sums_;
};

/// Runs `work(ranks)` on every rank, expects the same result of all, and returns it.
inline std::vector<float> on_ranks(int count, const std::function<std::vector<float>(Ranks&)>& work) {
  Meeting meeting(count);
  std::vector<std::future<std::vector<float>>> running(count);
  for (int rank = 0; rank < count; ++rank) {
    running[rank] = std::async(std::launch::async, [&, rank] {
      ThreadRanks ranks(meeting, rank);
      return work(ranks);
    });
  }
  std::vector<float> first = running[0].get();
  for (int rank = 1; rank < count; ++rank) EXPECT_EQ(running[rank].get(), first) << "rank " << rank;
  return first;
}

/// The weights' movement in one epoch, and then its loss.
inline std::vector<float> train_one_epoch(const Problem& problem, Engine& engine) {
  problem.load_into(engine);
  EpochRunner runner(engine, problem.schedule, problem.rows, problem.training.batch, true, CallPace(2));
  const double loss = runner.run_epoch();
  std::vector<float> result = engine.read(State::weights);
  std::ranges::transform(result, problem.initial, result.begin(), std::minus());
  result.push_back(static_cast<float>(loss));
  return result;
}

inline std::vector<float> train_one_epoch(const Problem& problem, const ChosenDevice& device) {
  return train_one_epoch(problem, *make_engine(problem.spec, device));
}

inline void expect_same_epoch(std::span<const float> shared, std::span<const float> alone) {
  EXPECT_LT(relative_error(shared.first(alone.size() - 1), alone.first(alone.size() - 1)), 2e-3);
  EXPECT_NEAR(shared.back(), alone.back(), 1e-5 * alone.back());
}

/// Rows go to the ranks in turn, after the first `hot`.
inline ShardedTable dealt_table(int embedding, int rows, int hot, Index slots) {
  ShardedTable table{.embedding = embedding, .name = "", .exchange = {kRanks, 16}, .plan = {}};
  for (int row = 0; row < rows; ++row)
    table.plan.owners.push_back(row < hot ? divergence::ShardPlan::kEveryRank : row % kRanks);
  table.plan.replicated = hot;
  table.plan.shares.assign(kRanks, 1.0 / kRanks);
  table.plan.buffers.assign(kRanks, slots);
  return table;
}

inline void expect_shards_match_one_engine(const Case& c, int hot, Index slots,
                                           const std::function<ChosenDevice(Ranks&)>& device_of) {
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
    ChosenDevice device = device_of(ranks);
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

}  // namespace sprintnn::test
