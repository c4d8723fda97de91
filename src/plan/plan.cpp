#include "plan/plan.hpp"

#include <algorithm>
#include <utility>

#include "plan/dependences.hpp"
#include "plan/tiling.hpp"

namespace sprintnn {
namespace {

/// A kernel joins the stage before it if all that it needs from that stage is its own rows.
std::vector<int> fuse_into_stages(Plan& plan, const std::vector<Dependence>& dependences) {
  std::vector<int> stage_of;
  for (KernelId id = 0; id < std::ssize(plan.graph.kernels); ++id) {
    const Domain domain = plan.graph.kernels[id].domain;
    const int open = static_cast<int>(plan.stages.size()) - 1;
    const auto needs_other_workers = [&](const Dependence& d) {
      return d.after == id && d.lag == 0 && !d.row_wise && stage_of[d.before] == open;
    };
    if (open < 0 || plan.stages.back().domain != domain ||
        std::ranges::any_of(dependences, needs_other_workers)) {
      plan.stages.emplace_back().domain = domain;
    }
    plan.stages.back().kernels.push_back(id);
    stage_of.push_back(static_cast<int>(plan.stages.size()) - 1);
  }
  return stage_of;
}

void add_wait(Stage& stage, Wait wait) {
  const auto known = std::ranges::find(stage.waits, wait.stage, &Wait::stage);
  if (known == stage.waits.end()) {
    stage.waits.push_back(wait);
  } else {
    known->lag = std::min(known->lag, wait.lag);
  }
}

}  // namespace

int Stage::busy_workers() const {
  return static_cast<int>(std::ranges::count_if(tasks, [](const auto& list) { return !list.empty(); }));
}

Plan make_plan(KernelGraph graph, const Machine& machine) {
  Plan plan{.graph = std::move(graph), .workers = machine.workers, .stages = {}, .places = {}};
  const std::vector<Dependence> dependences = find_dependences(plan.graph);
  const std::vector<int> stage_of = fuse_into_stages(plan, dependences);

  for (const Tensor& tensor : plan.graph.tensors) {
    plan.places.push_back(tensor.persistent ? Place::shared : Place::worker);
  }
  for (const Dependence& dependence : dependences) {
    const int before = stage_of[dependence.before];
    const int after = stage_of[dependence.after];
    if (before == after && dependence.row_wise) continue;
    add_wait(plan.stages[after], {before, dependence.lag});
    plan.places[dependence.tensor] = Place::shared;
  }

  for (Stage& stage : plan.stages) {
    if (stage.domain == Domain::rows) {
      deal_rows(stage, plan.graph, machine);
    } else {
      deal_patches(stage, plan.graph, machine);
    }
  }
  return plan;
}

}  // namespace sprintnn
