// Gives each tensor a place, a write policy and a buffer, from its lifetime.
#pragma once

#include "plan/plan.hpp"

namespace sprintnn {

/// Starts `placements`. A derivable tensor is dropped from the graph if its source lives at least as long.
void choose_recomputation(Plan& plan, const Machine& machine);

/// Needs the groups. Finds what never leaves a task, and lets tensors share buffers.
void place_tensors(Plan& plan, const Machine& machine);

/// Needs the cuts. Chooses between caching, streaming and discarding what is stored.
void choose_write_policies(Plan& plan, const Machine& machine);

}  // namespace sprintnn
