#pragma once

#include <vector>

#include "plan/plan.hpp"

namespace sprintnn {

/// Chooses each group's team and task shape by the machine's costs, and fills `cuts` and `tasks`.
void cut_into_tasks(Plan& plan, const Machine& machine);

/// The groups from `first` that are cut and dealt together: independent groups of patches, or one group.
std::span<Group> phase_at(Plan& plan, int first);

/// Deals costs, in order, to as few as it takes of `workers` with the least largest load. Returns each one's
/// worker.
std::vector<int> deal_in_runs(const std::vector<double>& costs, int workers);

/// The rows that the `tiles` schedule takes through the whole graph before it starts on more.
Index wave_row_tiles(const Plan& plan, const Machine& machine);

}  // namespace sprintnn
