// Adapts a step's kernels on feature maps to a GPU, which has far more workers than a batch has tiles of
// rows.
#pragma once

#include "plan/plan.hpp"
#include "step/kernel_graph.hpp"

namespace sprintnn::cuda::conv {

[[nodiscard]] bool is_on_maps(const Kernel& kernel);

/// For the unfused schedules: several tasks share the positions of each tile of rows.
KernelGraph share_positions(KernelGraph graph, const Machine& machine);

/// A fused plan in which the kernels on maps form one chain forward and one backward, and every other kernel
/// stands alone.
Plan plan_chains(KernelGraph graph, Machine machine, Precision precision);

}  // namespace sprintnn::cuda::conv
