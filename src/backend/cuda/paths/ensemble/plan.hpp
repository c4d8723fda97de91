#pragma once

#include "backend/cuda/paths/ensemble/layout.hpp"
#include "plan/plan.hpp"

namespace sprintnn::cuda::ensemble {

/// One member's training step, with a worker for each of its blocks. The tasks are read from the very tables
/// that the kernel runs, and the waits are those of its two counters. Throws `InvalidPlan` if they could
/// race, or leave a tile out.
Plan checked_plan(KernelGraph graph, const Layout& layout, const Updates& updates);

}  // namespace sprintnn::cuda::ensemble
