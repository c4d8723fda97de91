#pragma once

#include "plan/dependences.hpp"

namespace sprintnn {

/// Orders the tasks and deals them to the workers by simulating a step. Fills `order`, `lists` and
/// `microseconds`.
void assign_workers(Plan& plan, const Machine& machine, const Producers& producers);

/// Gives each task the waits that its worker's earlier waits do not already imply.
void derive_waits(Plan& plan, const Producers& producers);

}  // namespace sprintnn
