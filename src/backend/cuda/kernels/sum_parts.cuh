#pragma once

#include "backend/cuda/kernels/arguments.hpp"

namespace sprintnn::cuda {

/// Adds a gradient's other parts to the first, in order, so that only one travels to the other ranks.
extern "C" __global__ void sum_parts(float4* parts, Index quads_each, int count) {
  const Index i = static_cast<Index>(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i >= quads_each) return;
  float4 sum = parts[i];
#pragma unroll 8
  for (int part = 1; part < count; ++part) {
    const float4 next = parts[part * quads_each + i];
    sum = {sum.x + next.x, sum.y + next.y, sum.z + next.z, sum.w + next.w};
  }
  parts[i] = sum;
}

}  // namespace sprintnn::cuda
