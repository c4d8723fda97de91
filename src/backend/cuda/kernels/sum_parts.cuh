#pragma once

#include "backend/cuda/kernels/arguments.hpp"

namespace sprintnn::cuda {

/// Adds up a gradient's parts, in order, so that only one travels to the other ranks. `result` may be the
/// first.
extern "C" __global__ void sum_parts(const float4* parts, Index quads_each, int count, float4* result) {
  const Index i = static_cast<Index>(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i >= quads_each) return;
  float4 sum = parts[i];
#pragma unroll 8
  for (int part = 1; part < count; ++part) {
    const float4 next = parts[part * quads_each + i];
    sum = {sum.x + next.x, sum.y + next.y, sum.z + next.z, sum.w + next.w};
  }
  result[i] = sum;
}

}  // namespace sprintnn::cuda
