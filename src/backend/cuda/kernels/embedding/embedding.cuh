// What one network's embeddings need outside the steps: routing a sharded table's rows, and sorting.
#pragma once

#include "backend/cuda/kernels/embedding/sort.cuh"

namespace sprintnn::cuda {

/// `list` has the rows that other ranks ask for, which go to `outgoing`, and then the categories whose rows
/// will arrive, in that order, after the stored ones.
extern "C" __global__ void route_rows(EmbeddingTable table, const int* list, Index served, Index asked,
                                      float* outgoing) {
  const Index i = static_cast<Index>(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i < served * table.width)
    outgoing[i] =
        table.state.weights[static_cast<Index>(list[i / table.width]) * table.width + i % table.width];
  // A category that is asked for twice arrives twice, and either place will do.
  if (i < asked) table.places[list[served + i]] = table.stored_rows + static_cast<int>(i);
}

/// A block for each batch and table.
template <int Warps>
__global__ void __launch_bounds__(Warps* kLanes)
    sort_uses(const __grid_constant__ Job job, CodeUse* uses, CodeUse* spare) {
  sort_batch<Warps>(job, static_cast<int>(blockIdx.x), uses, spare);
}

}  // namespace sprintnn::cuda
