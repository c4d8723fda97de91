#include "plan/assignment.hpp"

#include <algorithm>
#include <limits>
#include <numeric>

#include "plan/regions.hpp"
#include "plan/tiling.hpp"

namespace sprintnn {
namespace {

bool waits_for_whole_kernels(const Plan& plan) {
  return plan.schedule == Schedule::sequential || plan.schedule == Schedule::graph;
}

std::vector<Predecessor> groups_before(const Plan& plan, int group) {
  if (plan.schedule != Schedule::sequential) return plan.groups[group].after;
  return {group > 0 ? Predecessor{group - 1, 0} : Predecessor{static_cast<int>(plan.groups.size()) - 1, 1}};
}

/// Under `tiles` the batch goes through the graph in waves, so that a tile is read while it is still in
/// cache. A task belongs to the wave of its rows or of its last producer, which keeps the order topological.
std::vector<int> order_tasks(const Plan& plan, const Machine& machine, const Producers& producers) {
  std::vector<int> order(plan.tasks.size());
  std::iota(order.begin(), order.end(), 0);
  if (plan.schedule != Schedule::tiles) return order;
  std::vector<Index> waves(order.size());
  const Index blocks_per_wave = Index{machine.workers} * machine.interleave;
  for (const int task : order) {
    const Group& group = plan.groups[plan.tasks[task].group];
    if (plan.first_kernel(group).domain == Domain::rows) {
      waves[task] = (task - group.first_task) / std::ssize(group.cuts[1]) / blocks_per_wave;
    }
    producers.for_each(task, [&](Predecessor before) {
      if (before.lag == 0) waves[task] = std::max(waves[task], waves[before.index]);
    });
  }
  std::ranges::stable_sort(order, {}, [&](int task) { return waves[task]; });
  return order;
}

/// A fused plan's workers are fixed beforehand: rows from the first worker on, and patches from the last
/// backward, so that they go first to workers without rows.
void deal_fused(Plan& plan, const Machine& machine) {
  for (int index = 0; index < std::ssize(plan.groups);) {
    const std::span<Group> phase = phase_at(plan, index);
    index += static_cast<int>(phase.size());
    const Group& first = phase.front();
    const auto tasks = std::span(plan.tasks)
                           .subspan(first.first_task,
                                    phase.back().first_task + phase.back().task_count() - first.first_task);
    const Index count = std::ssize(tasks);
    if (plan.first_kernel(first).domain == Domain::rows) {
      const Index teams = std::min<Index>(machine.workers / first.team, count);
      for (Index i = 0; i < count; ++i) tasks[i].worker = static_cast<int>(i * teams / count) * first.team;
      continue;
    }
    std::vector<double> costs;
    for (const TileTask& task : tasks)
      costs.push_back(task_microseconds(plan, machine, plan.groups[task.group], task.box));
    const std::vector<int> workers = deal_in_runs(costs, machine.workers);
    for (Index i = 0; i < count; ++i) tasks[i].worker = machine.workers - 1 - workers[i];
  }
}

class Simulation {
 public:
  Simulation(Plan& plan, const Machine& machine, const Producers& producers)
      : plan_(plan),
        machine_(machine),
        producers_(producers),
        free_(machine.workers),
        task_ends_(plan.tasks.size()),
        group_ends_(plan.groups.size()) {}

  void place(int index) {
    TileTask& task = plan_.tasks[index];
    const double cost = task_microseconds(plan_, machine_, plan_.groups[task.group], task.box);
    double ready = 0;
    int home = -1;
    if (waits_for_whole_kernels(plan_)) {
      for (const Predecessor before : groups_before(plan_, task.group)) {
        if (before.lag == 0) ready = std::max(ready, group_ends_[before.index]);
      }
    }
    producers_.for_each(index, [&](Predecessor before) {
      if (before.lag > 0) return;
      ready = std::max(ready, task_ends_[before.index]);
      if (home < 0) home = plan_.tasks[before.index].worker;
    });
    ready += machine_.costs.hand_over;
    if (plan_.schedule != Schedule::fused) task.worker = choose_worker(ready, home, cost);

    task.position = static_cast<int>(plan_.lists[task.worker].size());
    plan_.lists[task.worker].push_back(index);
    const double end = free_[task.worker] = task_ends_[index] = std::max(ready, free_[task.worker]) + cost;
    group_ends_[task.group] = std::max(group_ends_[task.group], end);
    plan_.microseconds = std::max(plan_.microseconds, end);
  }

 private:
  /// The worker that can start soonest; the one that holds the input, if it is less than a task behind.
  [[nodiscard]] int choose_worker(double ready, int home, double cost) const {
    const auto start = [&](int worker) { return std::max(ready, free_[worker]); };
    const int avoided = machine_.affinity || machine_.workers == 1 ? -1 : home;
    int best = -1;
    for (int worker = 0; worker < machine_.workers; ++worker) {
      if (worker != avoided && (best < 0 || free_[worker] < free_[best])) best = worker;
    }
    return machine_.affinity && home >= 0 && start(home) < start(best) + 0.9 * cost ? home : best;
  }

  Plan& plan_;
  const Machine& machine_;
  const Producers& producers_;
  std::vector<double> free_;
  std::vector<double> task_ends_;
  std::vector<double> group_ends_;
};

/// By group, the last of its tasks on each worker that has any.
std::vector<std::vector<int>> last_tasks(const Plan& plan) {
  std::vector<std::vector<int>> last(plan.groups.size());
  for (const std::vector<int>& list : plan.lists) {
    for (std::size_t i = 0; i < list.size(); ++i) {
      const int group = plan.tasks[list[i]].group;
      if (i + 1 == list.size() || plan.tasks[list[i + 1]].group != group) last[group].push_back(list[i]);
    }
  }
  return last;
}

}  // namespace

void assign_workers(Plan& plan, const Machine& machine, const Producers& producers) {
  plan.order = order_tasks(plan, machine, producers);
  plan.lists.assign(machine.workers, {});
  if (plan.schedule == Schedule::fused) deal_fused(plan, machine);
  Simulation simulation(plan, machine, producers);
  for (const int task : plan.order) simulation.place(task);
}

void derive_waits(Plan& plan, const Producers& producers) {
  const std::vector<std::vector<int>> last = last_tasks(plan);
  for (const std::vector<int>& list : plan.lists) {
    std::vector<int> known(plan.workers(), std::numeric_limits<int>::min());
    for (const int index : list) {
      std::vector<Wait> waits;
      std::vector<int> awaited;
      const auto require = [&](Predecessor before) {
        const TileTask& producer = plan.tasks[before.index];
        const int count =
            producer.position + 1 - before.lag * static_cast<int>(plan.lists[producer.worker].size());
        if (count <= known[producer.worker]) return;
        known[producer.worker] = count;
        const auto same = std::ranges::find(waits, producer.worker, &Wait::worker);
        if (same == waits.end()) {
          waits.push_back({producer.worker, count});
          awaited.push_back(before.index);
        } else {
          same->count = count;
          awaited[same - waits.begin()] = before.index;
        }
      };
      if (waits_for_whole_kernels(plan)) {
        for (const Predecessor before : groups_before(plan, plan.tasks[index].group)) {
          for (const int task : last[before.index]) require({task, before.lag});
        }
      } else {
        producers.for_each(index, require);
      }
      for (const int task : awaited) plan.tasks[task].signals = true;
      plan.tasks[index].waits = std::move(waits);
    }
  }
}

}  // namespace sprintnn
