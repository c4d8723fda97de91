// The ensemble kernel: many networks in one launch, each on a few blocks of its own. A step has the resident
// kernel's two phases, but that kernel shortens one network's step, and this one does the most work for each
// byte that it moves through the cache. No result depends on how many blocks a member has.
//
// A member's network is a list of instructions, and its patches of weights. The generated `Config` may just
// list what the instructions can name: then members may differ, and one binary serves every table. Or it may
// fix the instructions of one network, which runs quicker and gives the same bits.
#pragma once

#include "backend/cuda/kernels/bf16.cuh"
#include "backend/cuda/kernels/ensemble/patches.cuh"
#include "backend/cuda/kernels/ensemble/rows.cuh"
#include "backend/cuda/kernels/fp32.cuh"

namespace sprintnn::cuda::ensemble {

/// Brings the member and its instructions to shared memory, and returns the block's place among the member's.
template <class Config>
__forceinline__ int start_block(const Arguments& arguments) {
  const Member* const own = arguments.members + blockIdx.x / arguments.blocks;
  MemberRing<Config>::initialise(own->plan.ring);
  copy_to_shared(kMemberOffset, own, 1);
  copy_to_shared(kInstructionOffset, own->instructions, own->plan.instruction_count);
  __syncthreads();
  return static_cast<int>(blockIdx.x % arguments.blocks);
}

/// With no steps, it only packs the weights.
template <class Config>
__global__ void __launch_bounds__(kThreads, 1) train_members(const __grid_constant__ Arguments arguments) {
  using RowPass = Rows<Config, true>;
  const int block = start_block<Config>(arguments);
  const int blocks = plan_of<Config>().blocks;
  if (block >= blocks) return;
  const int role = warp();
  const int steps = member().job.steps;
  const bool has_rows = block < arguments.row_blocks;
  PhaseCounters* const counters = member().counters;
  char* const published = arguments.published + Index{blockIdx.x / arguments.blocks} * arguments.chunks *
                                                    arguments.panels * kChunkBytes;
  MemberRing<Config> ring(plan_of<Config>().ring);
  const Patches<Config> patches(arguments, ring, role, block, published);
  __syncthreads();

  if (role == kPatchWarps) {
#pragma unroll 1
    for (int step = 0; step < steps; ++step) {
      if (has_rows) {
        await_counter(&counters->patches, (step + 1) * blocks);
        RowPass::fetch(ring);
      }
      patches.fetch(step);
    }
    return;
  }

  const Publisher<Config> publisher(published, arguments.panels, block);
  RowPass rows(ring, role, block, publisher);
  double loss = 0;
  patches.bring_state();
  // Each wait for the other blocks hides a stage of the next gather.
#pragma unroll 1
  for (int step = -1; step < steps; ++step) {
    if (has_rows && step >= 0) {
      loss += rows.propagate(step);
      publisher.signal(&counters->rows);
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
  using RowPass = Rows<Config, false>;
  const int block = start_block<Config>(arguments);
  if (block * Config::kRowTiles * kTile >= member().job.rows(0)) return;
  MemberRing<Config> ring(plan_of<Config>().ring);
  if (warp() == kPatchWarps) return RowPass::fetch(ring);
  RowPass rows(ring, warp(), block, {nullptr, 0, 0});
  rows.locate(0);
  rows.gather(0);
  rows.propagate(0);
}

}  // namespace sprintnn::cuda::ensemble
