#include <algorithm>
#include <map>

#include "net/network_spec.hpp"
#include "plan/checker.hpp"
#include "step/lower.hpp"
#include "support/compare.hpp"

namespace sprintnn::test {
namespace {

constexpr Machine kMachine{.workers = 4,
                           .max_row_tiles = 2,
                           .max_patch_tiles = 16,
                           .recomputes = true,
                           .reuses_buffers = true,
                           .costs = {.tile_move = 0.5, .task = 1, .hand_over = 1}};

Network network(const HiddenStyle& style = {.activation = Activation::relu}) {
  return make_mlp(32, std::array{64, 64, 64}, 10, style);
}

Plan training_plan(Schedule schedule, const Machine& machine = kMachine, Index batch = 256) {
  return make_plan(StepGraphs(network()).training({.batch = batch}), machine, schedule);
}

TensorId tensor(const Plan& plan, const std::string& name) {
  return static_cast<TensorId>(std::ranges::find(plan.graph.tensors, name, &Tensor::name) -
                               plan.graph.tensors.begin());
}

Place place(const Plan& plan, const std::string& name) {
  return plan.placements.at(tensor(plan, name)).place;
}

/// The share of a prediction's tasks that run where the first task with their rows ran.
double share_at_home(const Machine& machine) {
  const Plan plan = make_plan(StepGraphs(network()).prediction(4096), machine, Schedule::tiles);
  std::map<Index, int> homes;
  const auto at_home = [&](const TileTask& task) {
    return homes.try_emplace(task.box[0].first, task.worker).first->second == task.worker;
  };
  return static_cast<double>(std::ranges::count_if(plan.tasks, at_home)) /
         static_cast<double>(plan.tasks.size());
}

TEST(Plan, FusesABranchingNetworksRowsIntoOneChain) {
  const Plan plan =
      make_plan(StepGraphs(network({.normalize = true, .residual = true})).training({.batch = 256}), kMachine,
                Schedule::fused);
  EXPECT_EQ(plan.groups.size(), 1 + 4);
  EXPECT_EQ(place(plan, "sum1"), Place::on_chip);
  EXPECT_EQ(place(plan, "normalized1"), Place::cached);
}

TEST(Plan, RecomputesAReluSlopeButNoOther) {
  EXPECT_EQ(place(training_plan(Schedule::graph), "slope0"), Place::recomputed);
  EXPECT_EQ(place(make_plan(StepGraphs(network({.activation = Activation::sine})).training({.batch = 256}),
                            kMachine, Schedule::graph),
                  "slope0"),
            Place::cached);
}

TEST(Plan, ReusesABufferOnlyAfterItsLastRead) {
  const Plan plan = make_plan(StepGraphs(network()).prediction(256), kMachine, Schedule::tiles);
  EXPECT_EQ(plan.placements[tensor(plan, "output1")].buffer, tensor(plan, "output1"));
  EXPECT_EQ(plan.placements[tensor(plan, "output2")].buffer, tensor(plan, "output0"));
}

TEST(Plan, TheWritePolicyFollowsTheLifetime) {
  Machine machine = kMachine;
  machine.cache_tiles = 500;
  const auto policy = [&](Index batch, Schedule schedule) {
    return place(make_plan(StepGraphs(network()).prediction(batch), machine, schedule), "output1");
  };
  EXPECT_EQ(policy(128, Schedule::graph), Place::cached);
  EXPECT_EQ(policy(16384, Schedule::graph), Place::streamed);
  EXPECT_EQ(policy(16384, Schedule::tiles), Place::discarded);
}

TEST(Plan, ATileGoesToTheWorkerThatHoldsItsInput) {
  Machine scattered = kMachine;
  scattered.affinity = false;
  EXPECT_GT(share_at_home(kMachine), 0.95);
  EXPECT_LT(share_at_home(scattered), 0.6);
}

TEST(Checker, RejectsAWaitForALaterTask) {
  Plan plan = training_plan(Schedule::tiles);
  plan.tasks[plan.lists[0].front()].waits.push_back({1, static_cast<int>(plan.lists[1].size())});
  EXPECT_THAT([&] { check_plan(plan); }, fails_with<InvalidPlan>("deadlock"));
}

TEST(Checker, RejectsAWaitThatNobodySignals) {
  Plan plan = training_plan(Schedule::fused);
  for (TileTask& task : plan.tasks) task.signals = false;
  EXPECT_THAT([&] { check_plan(plan); }, fails_with<InvalidPlan>("deadlock"));
}

TEST(Checker, RejectsAStepThatDoesNotWaitForTheLastOnesWeights) {
  Plan plan = training_plan(Schedule::fused);
  plan.tasks.front().waits.clear();
  EXPECT_THAT([&] { check_plan(plan); }, fails_with<InvalidPlan>("race"));
}

TEST(Checker, RejectsABufferReusedTooSoon) {
  Plan plan = training_plan(Schedule::sequential);
  plan.placements[tensor(plan, "output2")].buffer = tensor(plan, "output0");
  EXPECT_THAT([&] { check_plan(plan); }, fails_with<InvalidPlan>("overwritten", "output0"));
}

TEST(Checker, RejectsAGapInTheTasks) {
  Plan plan = training_plan(Schedule::graph);
  --plan.tasks.front().box[0].count;
  EXPECT_THAT([&] { check_plan(plan); }, fails_with<InvalidPlan>("do not cover"));
}

}  // namespace
}  // namespace sprintnn::test
