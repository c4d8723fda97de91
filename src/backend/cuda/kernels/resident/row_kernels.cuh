// The kernels that work row by row, on tensors in shared memory.
// A routine is a struct whose `run` the computing warps call. Its `fetch` is called by the fetching warp,
// and its `prefetch` as soon as the next rows are known.
#pragma once

#include "backend/cuda/kernels/embedding/look_up.cuh"
#include "backend/cuda/kernels/resident/row_team.cuh"

namespace sprintnn::cuda::resident {

struct RowKernel {
  template <class Config>
  static void fetch(Ring<Config>& /*ring*/, const char* /*packed_weights*/) {}
  template <class Config>
  static void prefetch(const RowTeam<Config>& /*team*/) {}
};

template <class Tensor>
struct Await : RowKernel {
  template <class Config>
  static void run(RowTeam<Config>& team) {
    team.template await<Tensor>();
  }
};

/// Waits for the step's first weights, which arrive only once every block has finished the step before.
struct AwaitWeights : RowKernel {
  template <class Config>
  static void run(RowTeam<Config>& team) {
    team.ring.await();
  }
};

/// A kernel whose `Output` tiles are `Self::tiles(team)(tile)`.
template <class Self, class Output>
struct TileByTile : RowKernel {
  template <class Config>
  static __forceinline__ void run(RowTeam<Config>& team) {
    if (team.warp >= Share<Config, Output>::count()) return;
    const auto compute = Self::tiles(team);
    team.template for_own_tiles<Output>([&](int tile) { team.template put<Output>(tile, compute(tile)); });
  }
};

template <class Inputs>
struct GatherInputs : TileByTile<GatherInputs<Inputs>, Inputs> {
  template <class Config>
  static void prefetch(const RowTeam<Config>& team) {
    team.template for_own_tiles<Inputs>(
        [&](int tile) { prefetch_inputs(team.arguments.job.samples, team.rows, tile, Inputs::kColumns); });
  }

  static __forceinline__ auto tiles(const auto& team) {
    return [&](int tile) {
      return gather_inputs(team.arguments.job.samples, team.rows, tile, Inputs::kColumns);
    };
  }
};

template <class Inputs>
struct GatherEmbedded : TileByTile<GatherEmbedded<Inputs>, Inputs> {
  template <class Config>
  static void prefetch(const RowTeam<Config>& team) {
    team.template for_own_tiles<Inputs>(
        [&](int tile) { prefetch_embedded(team.arguments.job, team.rows, tile, Inputs::kColumns); });
  }

  static __forceinline__ auto tiles(const auto& team) {
    return [&](int tile) { return gather_embedded(team.arguments.job, team.rows, tile, Inputs::kColumns); };
  }
};

template <class Targets>
struct GatherTargets : TileByTile<GatherTargets<Targets>, Targets> {
  static __forceinline__ auto tiles(const auto& team) {
    return [&](int tile) { return gather_targets(team.arguments.job, team.rows, tile, Targets::kColumns); };
  }
};

template <class Tensor>
auto reader(const auto& team) {
  return [&](int tile) { return team.template get<Tensor>(tile); };
}

template <class Function, class Left, class Right, class Result>
struct Combine : TileByTile<Combine<Function, Left, Right, Result>, Result> {
  static __forceinline__ auto tiles(const auto& team) {
    return [&](int tile) {
      return team.real_rows_of(
          combine<Function>(team.template get<Left>(tile), team.template get<Right>(tile)));
    };
  }
};

/// Each of the two runs is a `ColumnRun` of the tensor before it.
template <class First, class FirstRun, class Second, class SecondRun, class Result>
struct CopyColumns : TileByTile<CopyColumns<First, FirstRun, Second, SecondRun, Result>, Result> {
  static __forceinline__ auto tiles(const auto& team) {
    return [&](int tile) {
      Fragment result{};
      FirstRun::copy(result, tile, [&](auto from) { return team.template fragment_place<First>(from); });
      if constexpr (Second::kColumns > 0)
        SecondRun::copy(result, tile, [&](auto from) { return team.template fragment_place<Second>(from); });
      return result;
    };
  }
};

template <Index Offset, class Result>
struct Constant : TileByTile<Constant<Offset, Result>, Result> {
  static __forceinline__ auto tiles(const auto& team) {
    return
        [&](int tile) { return repeat_row(team.arguments.state.weights + Offset, tile, Result::kColumns); };
  }
};

/// The sums over whole rows, of tensors at these places in shared memory. Layers of one width share this
/// code, which would otherwise take most of the time of a compilation.
template <int Columns>
struct RowStatistics {
  static auto reader(int place) {
    return [place](int tile) { return Fragment::load(shared_memory() + place + tile * Fragment::kBytes); };
  }

  __noinline__ static Normalization of(int input) { return {Columns, reader(input)}; }

  __noinline__ static Normalization::DeltaMeans of_deltas(Normalization rows, int input, int delta) {
    return rows.with_columns(Columns).delta_means(reader(input), reader(delta));
  }
};

template <class Input, class Output>
struct Normalize : TileByTile<Normalize<Input, Output>, Output> {
  static __forceinline__ auto tiles(const auto& team) {
    const auto input = reader<Input>(team);
    return [input, rows = RowStatistics<Input::kColumns>::of(Input::kFragments)](int tile) {
      return rows.forward(input(tile));
    };
  }
};

template <class Input, class Delta, class InputDelta>
struct NormalizeBackward : TileByTile<NormalizeBackward<Input, Delta, InputDelta>, InputDelta> {
  static __forceinline__ auto tiles(const auto& team) {
    using Statistics = RowStatistics<Input::kColumns>;
    const Normalization rows = Statistics::of(Input::kFragments);
    return rows.backward(reader<Input>(team), reader<Delta>(team),
                         Statistics::of_deltas(rows, Input::kFragments, Delta::kFragments));
  }
};

/// The product of `Input` with the panels of packed weights that start at tile `FirstTile`: one panel, and
/// one warp, for each tile of `Output`. A biased panel ends in an extra tile that starts with 16 biases.
template <class Input, class Output, Index FirstTile, bool Biased>
struct Product : RowKernel {
  static constexpr int kTerms = tiles_in(Input::kColumns);
  static constexpr int kDepth = kTerms + (Biased ? 1 : 0);

  template <class Config>
  static constexpr int kPanels = Share<Config, Output>::kRound;
  template <class Config>
  static constexpr int kChunk = Ring<Config>::chunk(kPanels<Config>, kDepth);

  template <class Config>
  static __forceinline__ void fetch(Ring<Config>& ring, const char* packed_weights) {
    using Mine = Share<Config, Output>;
#pragma unroll 1
    for (int first = 0; first < Mine::count(); first += kPanels<Config>) {
      const Index tile = FirstTile + static_cast<Index>(Mine::tile(first)) * kDepth;
      ring.template fetch_evenly<kPanels<Config>, kDepth, Mine::kWays * kDepth>(
          packed_weights + tile * Ring<Config>::kTileBytes, min(kPanels<Config>, Mine::count() - first));
    }
  }

  /// Calls `finish(tile, sums)` for each of the warp's tiles.
  template <class Config, class Finish>
  static __forceinline__ void multiply(RowTeam<Config>& team, Finish finish) {
    using Mine = Share<Config, Output>;
#pragma unroll 1
    for (int first = 0; first < Mine::kMost; first += kPanels<Config>) {
      if (Mine::takes_part(team.warp) && first + team.warp < Mine::count()) {
        finish(Mine::tile(first + team.warp), sum_panel(team));
      } else if (first < Mine::count()) {
        team.ring.skip(ceil_div(kDepth, kChunk<Config>));
      }
    }
  }

 private:
  template <class Config>
  static __forceinline__ Fragment sum_panel(RowTeam<Config>& team) {
    using Math = typename Config::Math;
    constexpr int kTileBytes = Math::Operand::kBytes;
    constexpr int kEach = kChunk<Config>;
    constexpr int kLast = (kDepth - 1) / kEach * kEach;
    typename Math::Sum sum;
    const auto add_chunk = [&](int first, int terms) {
      const char* weights = team.ring.acquire() + team.warp * kEach * kTileBytes;
#pragma unroll Math::kUnroll
      for (int k = 0; k < terms; ++k)
        sum.add(team.template operand<Input>(first + k), weights + k * kTileBytes);
      return weights + terms * kTileBytes;
    };
#pragma unroll 1
    for (int first = 0; first < kLast; first += kEach) {
      add_chunk(first, kEach);
      team.ring.release();
    }
    const auto* biases = reinterpret_cast<const float*>(add_chunk(kLast, kTerms - kLast));
    Fragment result = sum.finish();
    if constexpr (Biased) result = combine<formula::Add>(result, spread_row(biases, 0));
    team.ring.release();
    return result;
  }
};

struct NoTensor {
  static constexpr int kColumns = 0;
  static constexpr int kBits = -1;
};

/// Turns a tile of sums into outputs, and hands them over with their slopes, after `finish` has seen each.
/// `Spec` names the Input, Output, Slope and Activation types, kDropout, and the kStream of its mask.
template <class Spec>
__forceinline__ void put_activated(const auto& team, int tile, Fragment values, auto finish) {
  using Output = typename Spec::Output;
  const DropoutMask dropout(team.dropout_key, Spec::kStream, Output::kColumns, Spec::kDropout);
  const Fragment slopes =
      activate<typename Spec::Activation, (Spec::kDropout > 0)>(values, dropout, team.rows.first, tile);
  team.template put<Output>(tile, finish(values));
  if constexpr (Spec::Slope::kColumns > 0) team.template put<typename Spec::Slope>(tile, finish(slopes));
}

template <class Spec, Index FirstTile>
struct Dense : Product<typename Spec::Input, typename Spec::Output, FirstTile, true> {
  template <class Config>
  static __forceinline__ void run(RowTeam<Config>& team) {
    Dense::multiply(team, [&](int tile, const Fragment& sums) {
      put_activated<Spec>(team, tile, sums, [](const Fragment& values) { return values; });
    });
  }
};

template <class Spec>
struct Activate : RowKernel {
  template <class Config>
  static __forceinline__ void run(RowTeam<Config>& team) {
    team.template for_own_tiles<typename Spec::Output>([&](int tile) {
      put_activated<Spec>(team, tile, team.template get<typename Spec::Input>(tile),
                          [&](const Fragment& values) { return team.real_rows_of(values); });
    });
  }
};

/// `Gate` is the bits of the float that a ReLU's slope is, where it is not 0.
template <class Delta, class Slope, class InputDelta, int FirstTile, unsigned Gate>
struct DenseBackward : Product<Delta, InputDelta, FirstTile, false> {
  template <class Config>
  static __forceinline__ void run(RowTeam<Config>& team) {
    DenseBackward::multiply(team, [&](int tile, Fragment values) {
      if constexpr (Slope::kBits >= 0) {
        const unsigned bits = team.template slope_bits<Slope>(tile);
        values = changed(values, [&](float sum, unsigned i) {
          return (bits >> i & 1U) != 0 ? sum * __uint_as_float(Gate) : 0;
        });
      } else if constexpr (Slope::kColumns > 0) {
        values = combine<formula::Multiply>(values, team.template get<Slope>(tile));
      }
      team.template put<InputDelta>(tile, values);
    });
  }
};

template <class Loss, class Outputs, class Targets, class Delta>
struct LossGradient : RowKernel {
  template <class Config>
  static __forceinline__ void run(RowTeam<Config>& team) {
    using Mine = Share<Config, Outputs>;
    if (team.warp >= Mine::count()) return;
    const auto outputs = reader<Outputs>(team);
    const RowLoss<Loss, 1> loss(Outputs::kColumns, team.rows, team.per_row, outputs);
    float sum = 0;
    team.template for_own_tiles<Outputs>([&](int tile) {
      team.template put<Delta>(tile, loss.delta(tile, outputs(tile), team.template get<Targets>(tile), sum));
    });
    if (Mine::reports()) team.loss += sum;
  }
};

template <class Outputs>
struct StoreOutputs : RowKernel {
  template <class Config>
  static __forceinline__ void run(RowTeam<Config>& team) {
    if (!Share<Config, Outputs>::reports()) return;
    const Job& job = team.arguments.job;
    team.template for_own_tiles<Outputs>([&](int tile) {
      store_outputs(job.outputs, team.template get<Outputs>(tile), team.rows.first, job.rows(0), tile,
                    Outputs::kColumns);
    });
  }
};

/// The kernels of a fused chain.
template <class... Kernels>
struct Chain {
  template <class Config>
  static __forceinline__ void fetch(Ring<Config>& ring, const char* packed_weights) {
    (Kernels::fetch(ring, packed_weights), ...);
  }

  template <class Config>
  static __forceinline__ void prefetch(const RowTeam<Config>& team) {
    (Kernels::prefetch(team), ...);
  }

  template <class Config>
  static __forceinline__ void run(RowTeam<Config>& team) {
    (Kernels::run(team), ...);
    team.parity ^= 1U;
    // The next tile reuses the shared memory, and a signal must follow every warp's stores.
    sync_warps(Config::kWarps);
  }
};

}  // namespace sprintnn::cuda::resident
