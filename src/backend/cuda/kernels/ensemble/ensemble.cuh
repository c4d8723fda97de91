// The ensemble kernel: many networks of one shape in one launch, each on a few blocks of its own. A step has
// the resident kernel's two phases, but that kernel shortens one network's step, and this one does the most
// work for each byte that it moves through the cache. No result depends on how many blocks a member has.
//
// `Config` is generated. It names the Math, Loss and Optimizer types and the layers, and lays out shared
// memory.
#pragma once

#include "backend/cuda/kernels/bf16.cuh"
#include "backend/cuda/kernels/ensemble/patches.cuh"
#include "backend/cuda/kernels/fp32.cuh"

namespace sprintnn::cuda::ensemble {

/// Each member has `arguments.blocks` blocks of 256 threads.
extern "C" __global__ void list_member_rows(Arguments arguments) {
  const Member& own = arguments.members[blockIdx.x / arguments.blocks];
  const Index i = Index{blockIdx.x % arguments.blocks} * blockDim.x + threadIdx.x;
  if (i < own.job.list.count)
    const_cast<unsigned*>(own.job.list.rows)[i] = static_cast<unsigned>(own.order[own.first_position + i]);
}

/// Returns the block's place among its member's.
template <class Config>
__forceinline__ int start_block(const Arguments& arguments) {
  Ring<Config>::initialise();
  copy_to_shared(kMemberOffset, arguments.members + blockIdx.x / arguments.blocks, 1);
  __syncthreads();
  return static_cast<int>(blockIdx.x % arguments.blocks);
}

/// With no steps, it only packs the weights.
template <class Config>
__global__ void __launch_bounds__(kThreads, 1) train_members(const __grid_constant__ Arguments arguments) {
  using RowPass = typename Config::template RowPass<true>;
  const int block = start_block<Config>(arguments);
  const int role = warp();
  const int steps = member().job.steps;
  const bool has_rows = block < Config::kRowBlocks;
  PhaseCounters* const counters = member().counters;
  char* const published = arguments.published + Index{blockIdx.x / arguments.blocks} * Config::kChunks *
                                                    Config::kPanels * kChunkBytes;
  Ring<Config> ring;
  const Patches<Config> patches(arguments, ring, role, block, published);
  __syncthreads();

  if (role == kPatchWarps) {
#pragma unroll 1
    for (int step = 0; step < steps; ++step) {
      if (has_rows) {
        await_counter(&counters->patches, (step + 1) * arguments.blocks);
        RowPass::fetch(ring);
      }
      patches.fetch(step);
    }
    return;
  }

  RowPass rows(ring, role, block, published);
  double loss = 0;
  patches.bring_state();
  // Each wait for the other blocks hides a stage of the next gather. Slower owners may then still be reading
  // the last inputs, which are therefore published to two places in turn.
#pragma unroll 1
  for (int step = -1; step < steps; ++step) {
    if (has_rows && step >= 0) {
      loss += rows.propagate();
      rows.signal(&counters->rows);
    }
    const bool gathers = has_rows && step + 1 < steps;
    if (gathers) rows.locate(step + 1);
    if (step >= 0) patches.update(step);
    sync_warps(kPatchWarps);
    if (threadIdx.x == (kPatchWarps - 1) * kLanes) signal_counter(&counters->patches);
    if (gathers) rows.gather(step + 1);
  }
  patches.return_state();
  loss = sum_lanes(loss);
  if (lane() == 0) member().losses[block * kPatchWarps + role] = loss;
}

template <class Config>
__global__ void __launch_bounds__(kThreads, 1) predict_members(const __grid_constant__ Arguments arguments) {
  using RowPass = typename Config::template RowPass<false>;
  const int block = start_block<Config>(arguments);
  if (block * Config::kRowTiles * kTile >= member().job.rows(0)) return;
  Ring<Config> ring;
  if (warp() == kPatchWarps) return RowPass::fetch(ring);
  RowPass rows(ring, warp(), block, nullptr);
  rows.locate(0);
  rows.gather(0);
  rows.propagate();
}

}  // namespace sprintnn::cuda::ensemble
