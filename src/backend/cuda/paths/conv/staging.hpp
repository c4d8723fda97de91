// Which convolutions stage their operands in shared memory, and in what patches. Pure host code.
#pragma once

#include <string>

#include "backend/cuda/kernels/warp_cover.hpp"
#include "backend/cuda/paths/conv/covers.hpp"
#include "plan/plan.hpp"

namespace sprintnn::cuda::conv {

/// No layer of a fused plan is, as a chain's maps are in shared memory anyway.
[[nodiscard]] bool is_staged(const Plan& plan, int layer);

/// For the unfused schedules. Staged layers read zeros beyond the edge, so this removes the kernels that pad
/// their inputs and crop their gradients.
void absorb_padding(KernelGraph& graph);

/// The `Grid` and `Terms` of a `StagedProduct` with the least modelled time, for this many sites in a pack.
std::string staged_shape(const Load& load, int channels, Index terms, Index sites);

/// The `Grid` of a `StagedGradient`, for a patch of this many tiles.
WarpCover staged_gradient_cover(const Load& load, int rows, int columns);

}  // namespace sprintnn::cuda::conv
