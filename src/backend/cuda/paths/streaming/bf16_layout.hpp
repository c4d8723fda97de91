#pragma once

#include "backend/cuda/paths/streaming/layout.hpp"

namespace sprintnn::cuda::streaming {

/// As `lay_out`, for a chain that is narrow enough.
std::optional<Layout> lay_out_bf16(const KernelGraph& graph, const DenseChain& chain,
                                   const GpuProperties& gpu);

}  // namespace sprintnn::cuda::streaming
