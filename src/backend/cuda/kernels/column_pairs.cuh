#pragma once

#include "backend/cuda/kernels/column_pairs.hpp"
#include "backend/cuda/kernels/sync.cuh"

namespace sprintnn::cuda {

/// Every warp of the launch calls this once for each pair, with the sum of the magnitudes in its own rows. A
/// sum of floats by atomics would depend on their order, and a maximum does not. As bits, NaN is the largest.
inline void bound_magnitudes(const ColumnPairs& pairs, int pair, float warp_sum) {
  const unsigned warps = ceil_div(gridDim.x, unsigned{kBoundCopies}) * (blockDim.x / kLanes);
  atomicMax(pairs.bounds + blockIdx.x % kBoundCopies * kMostGridPairs + pair,
            __float_as_uint(warp_sum * static_cast<float>(warps)));
}

}  // namespace sprintnn::cuda
