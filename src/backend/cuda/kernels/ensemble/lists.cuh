// What an ensemble works out ahead of its steps, since it does not depend on the weights. Each member has
// `arguments.blocks` blocks of 256 threads.
#pragma once

#include "backend/cuda/kernels/embedding/sort.cuh"
#include "backend/cuda/kernels/ensemble/arguments.hpp"

namespace sprintnn::cuda::ensemble {

extern "C" __global__ void list_member_rows(Arguments arguments) {
  const Member& own = arguments.members[blockIdx.x / arguments.blocks];
  const Index i = Index{blockIdx.x % arguments.blocks} * blockDim.x + threadIdx.x;
  if (i < own.job.list.count)
    const_cast<unsigned*>(own.job.list.rows)[i] = static_cast<unsigned>(own.order[own.first_position + i]);
}

/// A block for each batch and table. Its spare room lies `spare_distance` uses after its own.
extern "C" __global__ void __launch_bounds__(kListThreads)
    sort_member_uses(Arguments arguments, Index spare_distance) {
  const Job job = arguments.members[blockIdx.x / arguments.blocks].job;
  const int block = static_cast<int>(blockIdx.x % arguments.blocks);
  if (block >= ceil_div(job.list.count, job.batch) * job.lookups.count) return;
  auto* const uses = const_cast<CodeUse*>(job.lookups.uses);
  sort_batch<kListThreads / kLanes>(job, block, uses, uses + spare_distance);
}

}  // namespace sprintnn::cuda::ensemble
