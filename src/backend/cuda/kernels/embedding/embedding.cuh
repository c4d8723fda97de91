// What one network's embeddings need outside the steps: moving a table in and out of its layout, and sorting.
#pragma once

#include "backend/cuda/kernels/embedding/sort.cuh"

namespace sprintnn::cuda {

/// `flat` is [categories][width], and `stored` one part of the table's state.
extern "C" __global__ void move_table(EmbeddingTable table, float* flat, float* stored, bool inward) {
  const Index i = static_cast<Index>(blockIdx.x) * blockDim.x + threadIdx.x;
  const Index category = i / table.width;
  if (category >= table.categories) return;
  const Index row = table.places != nullptr ? table.places[category] : category;
  float& place = stored[row * table.pitch + i % table.width];
  if (inward) {
    place = flat[i];
  } else {
    flat[i] = place;
  }
}

/// A block for each batch and table.
template <int Warps>
__global__ void __launch_bounds__(Warps* kLanes)
    sort_uses(const __grid_constant__ Job job, CodeUse* uses, CodeUse* spare) {
  sort_batch<Warps>(job, static_cast<int>(blockIdx.x), uses, spare);
}

}  // namespace sprintnn::cuda
