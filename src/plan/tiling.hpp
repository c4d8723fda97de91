#pragma once

#include <vector>

#include "plan/plan.hpp"

namespace sprintnn {

/// Chooses each group's team and task shape by the machine's costs, and fills `cuts` and `tasks`.
void cut_into_tasks(Plan& plan, const Machine& machine);

/// The groups from `first` that are cut and dealt together: independent groups of patches, or one group.
std::span<Group> phase_at(Plan& plan, int first);

/// Splits the costs into consecutive runs, at most one for each worker, so that the largest sum is as small
/// as it can be. Returns the worker for each cost.
std::vector<int> deal_in_runs(const std::vector<double>& costs, int workers);

/// The rows that the `tiles` schedule takes through the whole graph before it starts on more.
Index wave_row_tiles(const Plan& plan, const Machine& machine);

}  // namespace sprintnn
