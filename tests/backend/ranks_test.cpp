// Engines that share each batch, with threads for ranks, against one engine alone.
#include <barrier>
#include <future>

#include "backend/devices.hpp"
#include "support/cases.hpp"
#include "support/compare.hpp"
#include "train/epoch_runner.hpp"

namespace sprintnn::test {
namespace {

constexpr int kRanks = 3;

struct Meeting {
  std::barrier<> barrier{kRanks};
  std::array<std::vector<float>, kRanks> values;
};

class ThreadRanks final : public Ranks {
 public:
  ThreadRanks(Meeting& meeting, int own) : meeting_(meeting) {
    rank = own;
    size = kRanks;
  }

  /// Nothing may read the values before the sum is finished, so they are spoilt until then.
  void start_sum(std::span<float> values) override {
    meeting_.values[rank].assign(values.begin(), values.end());
    meeting_.barrier.arrive_and_wait();
    std::vector<float>& sums = sums_[values.data()] = std::vector<float>(values.size());
    for (const std::vector<float>& theirs : meeting_.values) {
      for (std::size_t i = 0; i < sums.size(); ++i) sums[i] += theirs.at(i);
    }
    std::ranges::fill(values, std::nanf(""));
    meeting_.barrier.arrive_and_wait();
  }
  void finish_sum(std::span<float> values) override {
    std::ranges::copy(sums_.at(values.data()), values.begin());
  }
  std::vector<std::string> gather(std::string_view /*bytes*/) override {
    throw std::logic_error("an engine only sums");
  }
  void abort(int /*status*/) override { throw std::logic_error("an engine only sums"); }

 private:
  Meeting& meeting_;
  std::map<const float*, std::vector<float>> sums_;
};

/// The weights' movement in one epoch, and then its loss.
std::vector<float> train_one_epoch(const Problem& problem, const ChosenDevice& device) {
  const auto engine = make_engine(problem.spec, device);
  problem.load_into(*engine);
  EpochRunner runner(*engine, problem.schedule, problem.rows, problem.training.batch, true);
  runner.fix_steps_per_call(2);
  const double loss = runner.run_epoch();
  std::vector<float> result = engine->read(State::weights);
  std::ranges::transform(result, problem.initial, result.begin(), std::minus());
  result.push_back(static_cast<float>(loss));
  return result;
}

class SharedBatches : public testing::TestWithParam<Case> {};

TEST_P(SharedBatches, MatchOneEngine) {
  const Problem problem(GetParam());
  const std::array schedules{Schedule::fused, Schedule::tiles, Schedule::sequential};
  Meeting meeting;
  std::vector<std::future<std::vector<float>>> running;
  running.reserve(kRanks);
  for (int rank = 0; rank < kRanks; ++rank) {
    running.push_back(std::async(std::launch::async, [&, rank] {
      ThreadRanks ranks(meeting, rank);
      return train_one_epoch(problem,
                             {.threads = rank == 1 ? 3 : 1, .schedule = schedules[rank], .ranks = &ranks});
    }));
  }
  const std::vector<float> alone = train_one_epoch(problem, {});
  const std::vector<float> shared = running[0].get();
  EXPECT_EQ(running[1].get(), shared);
  EXPECT_EQ(running[2].get(), shared);
  EXPECT_LT(
      relative_error(std::span(shared).first(alone.size() - 1), std::span(alone).first(alone.size() - 1)),
      2e-3);
  EXPECT_NEAR(shared.back(), alone.back(), 1e-5 * alone.back());
}

INSTANTIATE_TEST_SUITE_P(, SharedBatches, testing::ValuesIn(cases()), testing::PrintToStringParamName());

}  // namespace
}  // namespace sprintnn::test
