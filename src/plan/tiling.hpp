// Cuts a stage's kernels into tasks and deals them to the workers.
#pragma once

#include "plan/plan.hpp"

namespace sprintnn {

/// Gives each team an even, contiguous share of the rows, starting from the first worker.
void deal_rows(Stage& stage, const KernelGraph& graph, const Machine& machine);

/// Chooses the patch shape that finishes soonest. Patches are dealt from the last worker backward, so that
/// they go first to workers without rows.
void deal_patches(Stage& stage, const KernelGraph& graph, const Machine& machine);

}  // namespace sprintnn
