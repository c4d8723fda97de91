// A fused chain: a block takes a few packs of pictures at a time through one operation after another, with
// the maps and the weights in shared memory.
#pragma once

#include "backend/cuda/kernels/conv/lines.cuh"

namespace sprintnn::cuda::conv {

/// One turn of a block.
template <class Math, int Warps>
struct Turn : Crew<Math, Warps> {
  const ChainArguments& arguments;
  bool is_first;
};

// The places that a stage's tensors can be in.

struct Nowhere {
  static Line* lines(const auto& /*turn*/) { return nullptr; }
  static tiled::StoredTensor stored(const auto& /*turn*/) { return {}; }
};

template <int Offset>
struct OnChip : Nowhere {
  static Line* lines(const auto& /*turn*/) { return reinterpret_cast<Line*>(shared_memory() + Offset); }
};

template <int Slot, int Width>
struct InMemory {
  static constexpr int kWidth = Width;

  static tiled::StoredTensor stored(const auto& turn) { return turn.arguments.tensors[Slot]; }
  static Line* lines(const auto& turn) {
    return reinterpret_cast<Line*>(stored(turn).operands) + Index{turn.first_pack} * Width;
  }
};

/// Starts a copy, which the next stage's barrier completes.
inline void fetch_lines(const auto& turn, Line* to, const void* from, unsigned count) {
  turn.for_each_item(count, [&](unsigned i) {
    copy_async(shared_address(to + i), static_cast<const char*>(from) + i * kLineBytes);
  });
}

template <class From, class To>
struct Fetch {
  static void run(const auto& turn) {
    fetch_lines(turn, To::lines(turn), From::lines(turn), turn.packs * From::kWidth);
  }
};

template <Index From, class To, int Bytes>
struct FetchWeights {
  static void run(const auto& turn) {
    if (turn.is_first)
      fetch_lines(turn, To::lines(turn), turn.arguments.packed_weights + From, Bytes / kLineBytes);
  }
};

/// Leaves a copy for the backward pass.
template <class From, class To>
struct Keep {
  static void run(const auto& turn) {
    turn.for_each_item(turn.packs * To::kWidth,
                       [&](unsigned i) { To::lines(turn)[i] = From::lines(turn)[i]; });
  }
};

/// `Setting` is generated: an Operation, its kGate, and the places First, Second, Result, Slope, Weights and
/// Rows.
template <class Setting>
struct Stage {
  static __forceinline__ void run(const auto& turn) {
    using Operation = typename Setting::Operation;
    Operands operands{.first = Setting::First::lines(turn),
                      .second = Setting::Second::lines(turn),
                      .result = Setting::Result::lines(turn),
                      .slope = Setting::Slope::lines(turn),
                      .weights = reinterpret_cast<const char*>(Setting::Weights::lines(turn)),
                      .rows = Setting::Rows::stored(turn),
                      .gate = Setting::kGate};
    if constexpr (requires { Operation::kColumns; }) {
      // Each block has a part of the gradient, to which its later turns add.
      constexpr Index kPartBytes = Index{Operation::kRows} * (Operation::kColumns + 1) * Fragment::kBytes;
      operands.patch = {0,
                        Operation::kRows,
                        0,
                        Operation::kColumns + 1,
                        0,
                        turn.packs * Operation::kSites,
                        operands.rows.fragments + blockIdx.x * kPartBytes,
                        !turn.is_first,
                        shared_memory() + kChainJobBytes};
    }
    Operation::run(turn, operands);
    // The next stage reads this one's result, and may overwrite its input.
    asm volatile("cp.async.wait_all;" ::: "memory");
    __syncthreads();
  }
};

/// A block takes up to `Packs` packs in a turn.
template <class Math, int Warps, int Packs, class... Steps>
struct Chain {
  static constexpr int kThreads = Warps * kLanes;

  static __forceinline__ void run(const ChainArguments& arguments) {
    static_assert(sizeof(Job) / sizeof(unsigned) <= kThreads);
    const Job& job = *reinterpret_cast<const Job*>(shared_memory());
    if (threadIdx.x < sizeof(Job) / sizeof(unsigned))
      reinterpret_cast<unsigned*>(shared_memory())[threadIdx.x] =
          reinterpret_cast<const unsigned*>(arguments.job)[threadIdx.x];
    // A team has the rows that the planner gave its task, and its blocks share them evenly.
    constexpr unsigned kInTile = Values<Math>::kPacksInTile;
    const unsigned team = arguments.team;
    const unsigned task = blockIdx.x / team;
    const unsigned member = blockIdx.x % team;
    const Share tiles{task, task + 1, gridDim.x / team};
    const unsigned packs = (tiles.to(arguments.row_tiles) - tiles.from(arguments.row_tiles)) * kInTile / team;
    const unsigned first = tiles.from(arguments.row_tiles) * kInTile + member * packs;
    __syncthreads();
    follow_earlier_kernels();
    TaskStamp* const stamp = threadIdx.x == 0 && member == 0 && job.stamps != nullptr
                                 ? job.stamps + arguments.first_task + task
                                 : nullptr;
    stamp_start(stamp);
#pragma unroll 1
    for (unsigned done = 0; done < packs; done += Packs) {
      const Turn<Math, Warps> turn{{job, job.first_step + arguments.step, static_cast<unsigned>(warp()),
                                    first + done, Packs == 1 ? 1 : min(unsigned{Packs}, packs - done)},
                                   arguments,
                                   done == 0};
      (Steps::run(turn), ...);
    }
    stamp_end(stamp);
  }
};

template <class Chain>
__global__ void __launch_bounds__(Chain::kThreads, 1)
    run_chain(const __grid_constant__ ChainArguments arguments) {
  Chain::run(arguments);
}

}  // namespace sprintnn::cuda::conv
