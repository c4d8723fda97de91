#include "plan/plan.hpp"

#include <algorithm>
#include <utility>

#include "plan/assignment.hpp"
#include "plan/checker.hpp"
#include "plan/fusion.hpp"
#include "plan/placement.hpp"
#include "plan/regions.hpp"
#include "plan/tiling.hpp"

namespace sprintnn {
namespace {

constexpr double kMostTilesToCheck = 3e5;

/// Sharing buffers and discarding add dependences, so this follows each of them.
std::vector<Dependence> link_groups(Plan& plan) {
  std::vector<Dependence> dependences = find_dependences(plan.graph, plan.placements);
  for (const auto& [before, after, lag] : dependences) {
    const Predecessor predecessor{plan.group_of[before.kernel], lag};
    const int group = plan.group_of[after.kernel];
    std::vector<Predecessor>& known = plan.groups[group].after;
    if (predecessor.index != group && std::ranges::find(known, predecessor) == known.end())
      known.push_back(predecessor);
  }
  return dependences;
}

bool is_quick_to_check(const Plan& plan) {
  double tiles = 0;
  for (const Tensor& tensor : plan.graph.tensors)
    tiles += static_cast<double>(tiles_in(tensor.rows) * tiles_in(tensor.columns));
  for (const Group& group : plan.groups) {
    tiles +=
        group.task_count() * (plan.workers() + tiles_moved(plan, group, plan.tasks_of(group).back().box));
  }
  return tiles <= kMostTilesToCheck;
}

}  // namespace

std::string Plan::name_of(const Group& group) const {
  const std::string& first = first_kernel(group).name;
  return group.kernels.size() == 1 ? first : first + ".." + graph.kernels[group.kernels.back()].name;
}

Plan make_plan(KernelGraph graph, const Machine& machine, Schedule schedule) {
  Plan plan;
  plan.graph = std::move(graph);
  plan.schedule = schedule;
  choose_recomputation(plan, machine);
  form_groups(plan, machine);
  place_tensors(plan, machine);
  link_groups(plan);
  cut_into_tasks(plan, machine);
  choose_write_policies(plan, machine);
  const Producers producers(plan, link_groups(plan));
  assign_workers(plan, machine, producers);
  derive_waits(plan, producers);
  if (is_quick_to_check(plan)) check_plan(plan);
  return plan;
}

}  // namespace sprintnn
