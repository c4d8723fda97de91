#pragma once

#include "plan/plan.hpp"

namespace sprintnn::cuda {

/// Whether the resident kernel should run `plan` sooner than the layered path would run its graph.
bool resident_is_faster(const Plan& plan, Precision precision);

}  // namespace sprintnn::cuda
