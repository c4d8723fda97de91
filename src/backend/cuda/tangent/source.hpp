// Generates a rule's tangent kernel. Pure host code.
#pragma once

#include "backend/cuda/runtime/gpu.hpp"
#include "backend/cuda/tangent/parameter_layout.hpp"

namespace sprintnn::cuda::tangents {

struct RuleSource {
  Source source;
  /// In a tile.
  int points = 0;
  int shared_bytes = 0;
  /// For each block, in global memory, if shared memory has no room for the tile.
  Index scratch_bytes = 0;
  /// On a multiprocessor.
  int blocks = 1;
};

/// Only the kernel in float64 makes Jacobians.
RuleSource source_for(const ResidualRule& rule, const ParameterLayout& layout, bool in_float64,
                      const GpuProperties& gpu);

}  // namespace sprintnn::cuda::tangents
