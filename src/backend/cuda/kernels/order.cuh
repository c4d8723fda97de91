#pragma once

#include "backend/cuda/kernels/arguments.hpp"

namespace sprintnn::cuda {

/// Writes out part of a row order, so that the steps need not work it out on their critical path.
extern "C" __global__ void list_rows(RowOrder order, Index first, Index count, unsigned* rows) {
  const Index i = static_cast<Index>(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i < count) rows[i] = static_cast<unsigned>(order[first + i]);
}

}  // namespace sprintnn::cuda
