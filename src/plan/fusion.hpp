#pragma once

#include "plan/plan.hpp"

namespace sprintnn {

/// Fills `groups` and `group_of`. Under `fused`, a kernel joins the chain before it if all that it needs from
/// that chain is its own rows; otherwise each kernel stands alone.
void form_groups(Plan& plan, const Machine& machine);

}  // namespace sprintnn
