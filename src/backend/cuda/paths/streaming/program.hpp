#pragma once

#include <memory>

#include "backend/cuda/paths/program.hpp"
#include "backend/cuda/paths/streaming/layout.hpp"

namespace sprintnn::cuda::streaming {

/// Whether its kernel takes the inputs, and gives their gradient, as `ColumnPairs`.
bool reads_pairs(const KernelGraph& graph, Precision precision);

Source source_for(const Plan& plan, const DenseChain& chain, const Layout& layout, const GpuProperties& gpu);

/// A step is two launches: the streaming kernel, and the tasks that add its parts and apply the optimiser.
std::unique_ptr<Program> make_program(const Layout& layout, const Workspace& workspace, Plan plan,
                                      const Source& source);

}  // namespace sprintnn::cuda::streaming
