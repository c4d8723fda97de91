#include "plan/fusion.hpp"

#include <algorithm>

#include "plan/dependences.hpp"

namespace sprintnn {
namespace {

bool stays_in_own_rows(const KernelGraph& graph, const Touch& touch) {
  return touch.access.rows == (graph.kernels[touch.kernel].domain == Domain::rows ? Axis::rows : Axis::depth);
}

bool can_join(const Plan& plan, const Machine& machine, KernelId id,
              const std::vector<Dependence>& dependences) {
  const Kernel& head = plan.first_kernel(plan.groups.back());
  const Kernel& kernel = plan.graph.kernels[id];
  if (machine.chains_only_shared && (head.shares == 0 || kernel.shares == 0)) return false;
  const bool fits =
      kernel.domain == Domain::rows
          ? kernel.rows == head.rows
          : machine.accumulates && (kernel.depth_parts > 1 || kernel.shares > 0) && kernel.depth == head.rows;
  return head.domain == Domain::rows && fits && std::ranges::none_of(dependences, [&](const Dependence& d) {
           return d.after.kernel == id && d.lag == 0 &&
                  d.before.kernel >= plan.groups.back().kernels.front() &&
                  !(stays_in_own_rows(plan.graph, d.before) && stays_in_own_rows(plan.graph, d.after));
         });
}

}  // namespace

void form_groups(Plan& plan, const Machine& machine) {
  const std::vector<Dependence> dependences = find_dependences(plan.graph);
  for (KernelId id = 0; id < std::ssize(plan.graph.kernels); ++id) {
    if (plan.schedule != Schedule::fused || id == 0 || !can_join(plan, machine, id, dependences))
      plan.groups.emplace_back();
    plan.groups.back().kernels.push_back(id);
    plan.group_of.push_back(static_cast<int>(plan.groups.size()) - 1);
  }
}

}  // namespace sprintnn
