// Which convolutions stage their operands in shared memory, and in what patches. Pure host code.
#pragma once

#include <string>

#include "backend/cuda/paths/conv/covers.hpp"
#include "plan/plan.hpp"
#include "step/lowering_choices.hpp"

namespace sprintnn::cuda::conv {

/// A fused plan stages no layer, because a chain's maps are in shared memory anyway.
[[nodiscard]] bool is_staged(const Plan& plan, int layer);

/// An unfused plan must be made from a graph with these choices.
LoweringChoices staged_lowering();

/// The `Grid` and `Terms` of a `StagedProduct` with the least modelled time, for this many sites in a pack.
std::string staged_shape(const Load& load, int channels, Index terms, Index sites, bool pools = false);

/// The `Grid` of a `StagedGradient`, for a patch of this many tiles.
std::string staged_gradient_grid(const Load& load, int rows, int columns);

}  // namespace sprintnn::cuda::conv
