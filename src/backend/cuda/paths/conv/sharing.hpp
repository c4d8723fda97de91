// Adapts a step's kernels on feature maps to a GPU, which has far more workers than a batch has tiles of
// rows.
#pragma once

#include "plan/plan.hpp"
#include "step/kernel_graph.hpp"

namespace sprintnn::cuda::conv {

/// Whether the kernel reads or writes feature maps.
[[nodiscard]] bool is_on_maps(const KernelGraph& graph, const Kernel& kernel);

/// Whether the gathered pictures go straight into one run of kernels on maps, which ends in rows, and any
/// other such kernels form one run at the end of the backward pass.
[[nodiscard]] bool forms_chains(const KernelGraph& graph);

/// For the unfused schedules: several tasks share the positions of each tile of rows.
KernelGraph share_positions(KernelGraph graph, const Machine& machine);

/// A fused plan for a graph that `forms_chains`. Each of its two runs is a chain, and every other kernel
/// stands alone.
Plan plan_chains(KernelGraph graph, Machine machine, Precision precision);

}  // namespace sprintnn::cuda::conv
