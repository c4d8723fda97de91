// The resident kernel: many steps in one launch, with two waits a step and no floating-point atomics.
//
//   rows     A team takes 16 rows forward, through the loss and backward in shared memory. It publishes
//            only what the weight gradients need.
//   patches  Each block updates the weight tiles that it owns, and its share of the embeddings' rows.
//
// Only the fetching warp polls the phases' counters. The computing warps learn of them by the arrival of
// operands, and must store nothing that is still in use before the first of those arrives. A chain that
// begins with a product gathers its inputs ahead of that, and publishes them to two places in turn. Any
// other, and any that looks up embeddings, begins with `AwaitWeights`.
//
// `Config` is generated. It names the Math, Optimizer and Rows (a Chain) types, and lays out shared memory.
#pragma once

#include "backend/cuda/kernels/bf16.cuh"
#include "backend/cuda/kernels/fp32.cuh"
#include "backend/cuda/kernels/resident/owner.cuh"
#include "backend/cuda/kernels/resident/row_kernels.cuh"

namespace sprintnn::cuda::resident {

template <class Config>
__forceinline__ void fetch_steps(const Arguments& arguments, const WorkerTasks& tasks) {
  Ring<Config> ring;
#pragma unroll 1
  for (int step = 0; step < (Config::kTraining ? arguments.job.steps : 1); ++step) {
    if (step > 0 && tasks.row_tiles > 0) await_counter(&arguments.counters->patches, step * arguments.owners);
#pragma unroll 1
    for (int i = 0; i < tasks.row_tiles; ++i) Config::Rows::fetch(ring, arguments.packed_weights);
    if constexpr (Config::kTraining) {
      const Owner<Config> owner{arguments, ring, tasks, 0};
      owner.fetch(step);
    }
  }
}

template <class Config>
__forceinline__ void compute_steps(const Arguments& arguments, const WorkerTasks& tasks, int warp) {
  Ring<Config> ring;
  RowTeam<Config> team{arguments, ring, warp};
  const auto run_rows = [&](int step) {
#pragma unroll 1
    for (int i = 0; i < tasks.row_tiles; ++i) {
      if (i > 0 || step == 0) team.locate(step, tasks.first_row_tile + i);
      Config::Rows::run(team);
    }
  };

  if constexpr (!Config::kTraining) {
    run_rows(0);
  } else {
    const Owner<Config> owner{arguments, ring, tasks, warp};
    // The last warp signals: it is the likeliest to have nothing else to do.
    const bool signals = threadIdx.x == (Config::kWarps - 1) * kLanes;
    const auto timed = [&](int phase, auto work) {
      TaskStamp* const stamp = threadIdx.x == 0 && arguments.job.stamps != nullptr
                                   ? arguments.job.stamps + 2 * blockIdx.x + phase
                                   : nullptr;
      // A phase starts when its first operands arrive.
      if (stamp != nullptr) ring.await();
      stamp_start(stamp);
      work();
      stamp_end(stamp);
    };
    owner.bring_state();
#pragma unroll 1
    for (int step = 0; step < arguments.job.steps; ++step) {
      if (tasks.row_tiles > 0) {
        timed(0, [&] { run_rows(step); });
        if (signals) signal_counter(&arguments.counters->rows);
        if (step + 1 < arguments.job.steps) {
          team.locate(step + 1, tasks.first_row_tile);
          Config::Rows::prefetch(team);
        }
      }
      if (tasks.patches + tasks.spans > 0) {
        timed(1, [&] {
          owner.update(step);
          sync_warps(Config::kWarps);
        });
        if (signals) signal_counter(&arguments.counters->patches);
      }
    }
    owner.return_state();

    const double loss = sum_lanes(team.loss);
    if (lane() == 0) arguments.losses[blockIdx.x * Config::kWarps + warp] += loss;
  }
}

template <class Config>
__forceinline__ void run_resident(const Arguments& arguments) {
  const WorkerTasks tasks = arguments.workers[blockIdx.x];
  Ring<Config>::initialise();
  for (int i = static_cast<int>(threadIdx.x); i < Config::kExchanges; i += static_cast<int>(blockDim.x)) {
    Barrier::at(2 * Config::kSlots + i).initialise(1);
  }
#if SPRINTNN_HOPPER
  asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
#endif
  sync_team<Config::kTeam>();

  if (warp() == Config::kWarps) {
    fetch_steps<Config>(arguments, tasks);
  } else {
    compute_steps<Config>(arguments, tasks, warp());
  }
  // No block may leave while what it sent to its team is still in flight.
  sync_team<Config::kTeam>();
}

}  // namespace sprintnn::cuda::resident
