#include "plan/tiling.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "plan/regions.hpp"

namespace sprintnn {
namespace {

std::vector<Range> even_parts(Range whole, Index parts) {
  std::vector<Range> result;
  for (Index part = 0; part < parts; ++part) {
    const Index first = whole.count * part / parts;
    result.push_back({whole.first + first, whole.count * (part + 1) / parts - first});
  }
  return result;
}

std::vector<Range> pieces(Range whole, Index longest) {
  return even_parts(whole, ceil_div(whole.count, longest));
}

void cut(Group& group, const Kernel& kernel, Index height, Index width) {
  const Range columns{0, tiles_in(kernel.columns)};
  group.cuts = {pieces({0, tiles_in(kernel.rows)}, height),
                pieces(columns, kernel.whole_rows ? columns.count : width),
                even_parts({0, tiles_in(kernel.depth)}, kernel.depth_parts)};
}

/// The last cut along each axis is as long as any.
Box largest_box(const Group& group) {
  return {group.cuts[0].back(), group.cuts[1].back(), group.cuts[2].back()};
}

template <class Visit>
void for_each_box(const Group& group, Visit visit) {
  for (const Range rows : group.cuts[0]) {
    for (const Range columns : group.cuts[1]) {
      for (const Range depth : group.cuts[2]) visit(Box{rows, columns, depth});
    }
  }
}

/// Each team gets an even, contiguous share of the rows. A chain that keeps a sum has a task for each part.
void cut_chain(const Plan& plan, Group& chain, const Machine& machine) {
  const Kernel& head = plan.first_kernel(chain);
  const Range all{0, tiles_in(head.rows)};
  cut(chain, head, all.count, tiles_in(head.columns));
  if (const int parts = plan.graph.kernels[chain.kernels.back()].depth_parts; parts > 1) {
    chain.cuts[0] = even_parts(all, parts);
    return;
  }
  const auto product = std::ranges::find_if(
      chain.kernels, [&](KernelId id) { return plan.graph.kernels[id].reads_a_tensor(); });
  if (product != chain.kernels.end())
    chain.team = team_size(machine, all.count, tiles_in(plan.graph.kernels[*product].columns));
  const Index teams = std::min<Index>(machine.workers / chain.team, all.count);
  const Index each = ceil_div(ceil_div(all.count, teams), machine.max_row_tiles);
  chain.cuts[0] = even_parts(all, std::min(teams * each, all.count));
}

void cut_shares(const Kernel& kernel, Group& group, const Machine& machine) {
  const Index down = std::min<Index>(tiles_in(kernel.rows), kernel.shares);
  const bool chain = group.kernels.size() > 1;
  const Index across =
      chain || kernel.whole_rows ? 1 : std::min(tiles_in(kernel.columns), kernel.shares / down);
  group.cuts = {even_parts({0, tiles_in(kernel.rows)}, down),
                even_parts({0, tiles_in(kernel.columns)}, across),
                even_parts({0, tiles_in(kernel.depth)}, 1)};
  group.team = chain ? machine.max_team : 1;
}

/// Returns the group's time with the best width for `height`.
double cut_row_kernel(const Plan& plan, Group& group, const Machine& machine, Index height) {
  const Kernel& kernel = plan.first_kernel(group);
  double best = std::numeric_limits<double>::infinity();
  Group trial = group;
  const Index widest =
      std::min<Index>(machine.max_side, std::max<Index>(1, machine.max_patch_tiles / height));
  for (Index width = 1; width <= widest && width < 2 * tiles_in(kernel.columns); width *= 2) {
    cut(trial, kernel, height, width);
    const double time = ceil_div(trial.task_count(), machine.workers) *
                        task_microseconds(plan, machine, trial, largest_box(trial));
    if (time > best) continue;
    best = time;
    group.cuts = trial.cuts;
  }
  return best;
}

/// One height for all, so that a task's rows are exactly those of its producer.
void cut_row_kernels(Plan& plan, const Machine& machine) {
  const auto cut_all = [&](Index height) {
    double time = 0;
    for (Group& group : plan.groups) {
      if (plan.first_kernel(group).domain == Domain::rows && plan.first_kernel(group).shares == 0)
        time += cut_row_kernel(plan, group, machine, height);
    }
    return time;
  };
  std::pair best{std::numeric_limits<double>::infinity(), Index{1}};
  // A chain's tasks have any height, which the kernels after it may match.
  for (Index height = machine.max_row_tiles; height >= 1;
       height = machine.chains_only_shared ? height - 1 : height / 2) {
    if (const double time = cut_all(height); time < best.first) best = {time, height};
  }
  cut_all(best.second);
}

std::vector<int> fill(const std::vector<double>& costs, double capacity) {
  std::vector<int> workers;
  int worker = 0;
  double load = 0;
  for (const double cost : costs) {
    if (load + cost > capacity) {
      ++worker;
      load = 0;
    }
    load += cost;
    workers.push_back(worker);
  }
  return workers;
}

double least_capacity(const std::vector<double>& costs, int workers) {
  double low = std::ranges::max(costs);
  if (std::ssize(costs) <= workers) return low;
  double high = 1.001 * std::accumulate(costs.begin(), costs.end(), 0.0);
  while (high > low * 1.002) {
    const double middle = (low + high) / 2;
    (fill(costs, middle).back() < workers ? high : low) = middle;
  }
  return high;
}

bool sums_over_depth(const Kernel& kernel) {
  return std::ranges::count(kernel.reads, Axis::depth, &Access::rows) > 0;
}

/// Tries every shape of patch on all the groups at once.
void cut_patches(const Plan& plan, std::span<Group> groups, const Machine& machine) {
  constexpr Index kMostTasksEach = 32;
  const auto cut_all = [&](Index height, Index width) {
    Index tasks = 0;
    for (Group& group : groups) {
      const Kernel& kernel = plan.first_kernel(group);
      if (kernel.shares > 0) {
        const Index longest = tiles_in(std::max(kernel.rows, kernel.columns));
        for (Index side = std::min<Index>(machine.max_side, longest); side >= 1; --side) {
          cut(group, kernel, side, side);
          if (group.task_count() >= kernel.shares) break;
        }
        continue;
      }
      cut(group, kernel, height, width);
      if (machine.merges_bias_column && sums_over_depth(kernel) && kernel.columns > kTile &&
          kernel.columns % kTile == 1) {
        group.cuts[1] = pieces({0, kernel.columns / kTile}, width);
        ++group.cuts[1].back().count;
      }
      tasks += group.task_count();
    }
    return tasks;
  };
  const Index side = std::min(machine.max_side, machine.max_patch_tiles);
  const Index square = std::min(side, static_cast<Index>(std::sqrt(machine.max_patch_tiles)));
  // Patches far smaller than a worker's share only add overhead, and time to this search.
  std::pair best_shape{square, std::min(side, machine.max_patch_tiles / square)};
  const Index most_tasks = kMostTasksEach * machine.workers;
  double best = std::numeric_limits<double>::infinity();
  // A lone worker is best off with the largest.
  for (Index height = 1; height <= side && machine.workers > 1; ++height) {
    for (Index width = 1; width <= side && height * width <= machine.max_patch_tiles; ++width) {
      if (cut_all(height, width) > most_tasks) continue;
      std::vector<double> costs;
      for (const Group& group : groups) {
        if (plan.first_kernel(group).shares > 0) continue;
        for_each_box(group,
                     [&](const Box& box) { costs.push_back(task_microseconds(plan, machine, group, box)); });
      }
      if (costs.empty()) return;
      if (const double time = least_capacity(costs, machine.workers); time < best) {
        best = time;
        best_shape = {height, width};
      }
    }
  }
  cut_all(best_shape.first, best_shape.second);
}

}  // namespace

std::span<Group> phase_at(Plan& plan, int first) {
  const auto is_patches = [&](int index) {
    return plan.first_kernel(plan.groups[index]).domain == Domain::patches;
  };
  const auto waits_for_phase = [&](Predecessor before) { return before.lag == 0 && before.index >= first; };
  int end = first + 1;
  while (plan.schedule != Schedule::sequential && is_patches(first) && end < std::ssize(plan.groups) &&
         is_patches(end) && std::ranges::none_of(plan.groups[end].after, waits_for_phase)) {
    ++end;
  }
  return std::span(plan.groups).subspan(first, end - first);
}

std::vector<int> deal_in_runs(const std::vector<double>& costs, int workers) {
  return fill(costs, least_capacity(costs, workers));
}

Index wave_row_tiles(const Plan& plan, const Machine& machine) {
  return Index{machine.workers} * machine.interleave * plan.groups.front().cuts[0].back().count;
}

void cut_into_tasks(Plan& plan, const Machine& machine) {
  const bool all_chains = plan.schedule == Schedule::fused && !machine.chains_only_shared;
  if (!all_chains) cut_row_kernels(plan, machine);
  for (int index = 0; index < std::ssize(plan.groups);) {
    const std::span<Group> phase = phase_at(plan, index);
    if (plan.first_kernel(phase.front()).domain == Domain::patches) {
      cut_patches(plan, phase, machine);
    } else if (plan.first_kernel(phase.front()).shares > 0) {
      cut_shares(plan.first_kernel(phase.front()), phase.front(), machine);
    } else if (all_chains) {
      cut_chain(plan, phase.front(), machine);
    }
    for (Group& group : phase) {
      group.first_task = static_cast<int>(plan.tasks.size());
      for_each_box(group, [&](const Box& box) { plan.tasks.push_back({index, box}); });
      ++index;
    }
  }
}

}  // namespace sprintnn
