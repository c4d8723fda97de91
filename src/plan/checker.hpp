#pragma once

#include <stdexcept>

#include "plan/plan.hpp"

namespace sprintnn {

struct InvalidPlan : std::logic_error {
  using std::logic_error::logic_error;
};

/// Throws `InvalidPlan` if the plan could deadlock or race, leaves work undone, or overwrites a live tensor.
/// It trusts only the workers' lists and waits, and shares no reasoning with the planner's dependences.
void check_plan(const Plan& plan);

}  // namespace sprintnn
