#include <chrono>
#include <thread>

#include "backend/cpu/progress_board.hpp"
#include "plan/checker.hpp"
#include "plan/random_graph.hpp"
#include "support/property.hpp"

namespace sprintnn::test {
namespace {

constexpr int kSteps = 3;

Machine random_machine() {
  const auto maybe = [] { return pick(0, 1) == 1; };
  return {.workers = pick(1, 8),
          .max_row_tiles = pick(1, 4),
          .max_side = pick(1, 4),
          .max_patch_tiles = pick(1, 9),
          .merges_bias_column = maybe(),
          .interleave = pick(1, 2),
          .accumulates = maybe(),
          .reuses_buffers = pick(0, 3) > 0,
          .affinity = maybe(),
          .cache_tiles = 40.0 * pick(0, 4),
          .costs = {.tile_move = 0.3 * pick(0, 2), .task = 1.0 * pick(0, 2), .hand_over = 1.0 * pick(0, 2)}};
}

Schedule random_schedule() { return static_cast<Schedule>(pick(1, 4)); }

std::vector<unsigned> run_in_order(const KernelGraph& graph) {
  const Plan plan = make_plan(graph, kOneWorker, Schedule::sequential);
  TileMachine machine(plan);
  for (int step = 0; step < kSteps; ++step) {
    for (const TileTask& task : plan.tasks) machine.run(task, step);
  }
  return machine.results();
}

std::vector<unsigned> run_on_threads(const Plan& plan, unsigned delay_key) {
  TileMachine machine(plan);
  cpu::ProgressBoard board(plan, false);
  const auto work = [&](int worker) {
    unsigned draw = random_bits(delay_key, worker);
    for (int step = 0; step < kSteps; ++step) {
      board.work(worker, step, [&](const TileTask& task) {
        draw = mix(draw + 1);
        if (draw % 16 == 0) std::this_thread::sleep_for(std::chrono::microseconds(draw / 16 % 200));
        machine.run(task, step);
      });
    }
  };
  std::vector<std::thread> threads;
  threads.reserve(plan.workers());
  for (int worker = 0; worker < plan.workers(); ++worker) threads.emplace_back(work, worker);
  for (std::thread& thread : threads) thread.join();
  return machine.results();
}

TEST(RandomPlans, PassTheCheckerAndGiveTheSequentialResultUnderDelays) {
  expect_property(
      [](unsigned delay_key) {
        const KernelGraph graph = RandomGraph().graph;
        const Plan plan = make_plan(graph, random_machine(), random_schedule());
        check_plan(plan);
        RC_ASSERT(run_on_threads(plan, delay_key) == run_in_order(graph));
      },
      400);
}

TEST(RandomPlans, WhatTheCheckerAcceptsWithoutAWaitIsStillRight) {
  int rejected = 0;
  expect_property(
      [&](unsigned delay_key) {
        const KernelGraph graph = RandomGraph().graph;
        Plan plan = make_plan(graph, random_machine(), random_schedule());
        for (int i = 0; i < 4; ++i)
          plan.tasks[pick(0, static_cast<int>(plan.tasks.size()) - 1)].waits.clear();
        try {
          check_plan(plan);
        } catch (const InvalidPlan&) {
          ++rejected;
          return;
        }
        RC_ASSERT(run_on_threads(plan, delay_key) == run_in_order(graph));
      },
      200);
  EXPECT_GT(rejected, 40);
  EXPECT_LT(rejected, 180);
}

}  // namespace
}  // namespace sprintnn::test
