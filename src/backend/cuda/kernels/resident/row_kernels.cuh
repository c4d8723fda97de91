// The kernels that work row by row, on tensors in shared memory.
// A routine is a struct whose `run` the computing warps call. Its `fetch` is called by the fetching warp,
// and its `prefetch` as soon as the next rows are known.
#pragma once

#include "backend/cuda/kernels/resident/carrier.cuh"

namespace sprintnn::cuda::resident {

struct RowKernel {
  template <class Config>
  static void fetch(Ring<Config>& /*ring*/, const char* /*packed_weights*/) {}
  template <class Config>
  static void prefetch(const Carrier<Config>& /*carrier*/) {}
};

template <class Tensor>
struct Await : RowKernel {
  template <class Config>
  static void run(Carrier<Config>& carrier) {
    carrier.template await<Tensor>();
  }
};

/// A kernel whose `Output` tiles are `Self::tiles(carrier)(tile)`.
template <class Self, class Output>
struct TileByTile : RowKernel {
  template <class Config>
  static __forceinline__ void run(Carrier<Config>& carrier) {
    if (carrier.warp >= Share<Config, Output>::count()) return;
    const auto compute = Self::tiles(carrier);
    carrier.template for_own_tiles<Output>(
        [&](int tile) { carrier.template put<Output>(tile, compute(tile)); });
  }
};

template <class Inputs>
struct GatherInputs : TileByTile<GatherInputs<Inputs>, Inputs> {
  template <class Config>
  static void prefetch(const Carrier<Config>& carrier) {
    carrier.template for_own_tiles<Inputs>([&](int tile) {
      prefetch_inputs(carrier.arguments.job.samples, carrier.rows, tile, Inputs::kColumns);
    });
  }

  static __forceinline__ auto tiles(const auto& carrier) {
    return [&](int tile) {
      return gather_inputs(carrier.arguments.job.samples, carrier.rows, tile, Inputs::kColumns);
    };
  }
};

template <class Targets>
struct GatherTargets : TileByTile<GatherTargets<Targets>, Targets> {
  static __forceinline__ auto tiles(const auto& carrier) {
    return [&](int tile) {
      return gather_targets(carrier.arguments.job, carrier.rows, tile, Targets::kColumns);
    };
  }
};

template <class Tensor>
auto reader(const auto& carrier) {
  return [&](int tile) { return carrier.template get<Tensor>(tile); };
}

template <bool Multiply, class Left, class Right, class Result>
struct Combine : TileByTile<Combine<Multiply, Left, Right, Result>, Result> {
  static __forceinline__ auto tiles(const auto& carrier) {
    return [&](int tile) {
      return combine<Multiply>(carrier.template get<Left>(tile), carrier.template get<Right>(tile));
    };
  }
};

template <class Input, class Output>
struct Normalize : TileByTile<Normalize<Input, Output>, Output> {
  static __forceinline__ auto tiles(const auto& carrier) {
    const auto input = reader<Input>(carrier);
    return
        [input, rows = Normalization(Input::kColumns, input)](int tile) { return rows.forward(input(tile)); };
  }
};

template <class Input, class Delta, class InputDelta>
struct NormalizeBackward : TileByTile<NormalizeBackward<Input, Delta, InputDelta>, InputDelta> {
  static __forceinline__ auto tiles(const auto& carrier) {
    const auto input = reader<Input>(carrier);
    return Normalization(Input::kColumns, input).backward(input, reader<Delta>(carrier));
  }
};

/// The product of `Input` with the strips of packed weights that start at tile `FirstTile`: one strip, and
/// one warp, for each tile of `Output`. A biased strip ends in an extra tile that starts with 16 biases.
template <class Input, class Output, Index FirstTile, bool Biased>
struct Product : RowKernel {
  static constexpr int kTerms = tiles_in(Input::kColumns);
  static constexpr int kDepth = kTerms + (Biased ? 1 : 0);

  template <class Config>
  static constexpr int kStretch = Ring<Config>::stretch(
      Share<Config, Output>::kMost < Config::kWarps ? Share<Config, Output>::kMost : Config::kWarps, kDepth);

  template <class Config>
  static __forceinline__ void fetch(Ring<Config>& ring, const char* packed_weights) {
    using Mine = Share<Config, Output>;
#pragma unroll 1
    for (int first = 0; first < Mine::count(); first += Config::kWarps) {
      const Index tile = FirstTile + static_cast<Index>(Mine::tile(first + lane())) * kDepth;
      ring.fetch(packed_weights + tile * Ring<Config>::kTileBytes, min(Config::kWarps, Mine::count() - first),
                 kDepth, kStretch<Config>);
    }
  }

  /// Calls `finish(tile, sums)` for each of the warp's tiles.
  template <class Config, class Finish>
  static __forceinline__ void multiply(Carrier<Config>& carrier, Finish finish) {
    using Mine = Share<Config, Output>;
#pragma unroll 1
    for (int first = 0; first < Mine::kMost; first += Config::kWarps) {
      if (first + carrier.warp < Mine::count()) {
        finish(Mine::tile(first + carrier.warp), sum_strip(carrier));
      } else if (first < Mine::count()) {
        carrier.ring.skip(ceil_div(kDepth, kStretch<Config>));
      }
    }
  }

 private:
  template <class Config>
  static __forceinline__ Fragment sum_strip(Carrier<Config>& carrier) {
    using Math = typename Config::Math;
    constexpr int kTileBytes = Math::Operand::kBytes;
    constexpr int kEach = kStretch<Config>;
    constexpr int kLast = (kDepth - 1) / kEach * kEach;
    typename Math::Sum sum;
    const auto add_stretch = [&](int first, int terms) {
      const char* weights = carrier.ring.acquire() + carrier.warp * kEach * kTileBytes;
#pragma unroll Math::kUnroll
      for (int k = 0; k < terms; ++k)
        sum.add(carrier.template operand<Input>(first + k), weights + k * kTileBytes);
      return weights + terms * kTileBytes;
    };
#pragma unroll 1
    for (int first = 0; first < kLast; first += kEach) {
      add_stretch(first, kEach);
      carrier.ring.release();
    }
    const auto* biases = reinterpret_cast<const float*>(add_stretch(kLast, kTerms - kLast));
    Fragment result = sum.finish();
    if constexpr (Biased) result = combine<false>(result, spread_row(biases, 0));
    carrier.ring.release();
    return result;
  }
};

struct NoTensor {
  static constexpr int kColumns = 0;
};

/// `Spec` names the Input, Output, Slope and Activation types, and kLayer, kDropout and kFirstTile.
template <class Spec>
struct Dense : Product<typename Spec::Input, typename Spec::Output, Spec::kFirstTile, true> {
  template <class Config>
  static __forceinline__ void run(Carrier<Config>& carrier) {
    using Output = typename Spec::Output;
    Dense::multiply(carrier, [&](int tile, Fragment values) {
      const DropoutMask dropout(carrier.dropout_key, Spec::kLayer, Output::kColumns, Spec::kDropout);
      const Fragment slopes = activate<typename Spec::Activation, (Spec::kDropout > 0)>(
          values, dropout, carrier.rows.first, tile);
      carrier.template put<Output>(tile, values);
      if constexpr (Spec::Slope::kColumns > 0) carrier.template put<typename Spec::Slope>(tile, slopes);
    });
  }
};

template <class Delta, class Slope, class InputDelta, int FirstTile>
struct DenseBackward : Product<Delta, InputDelta, FirstTile, false> {
  template <class Config>
  static __forceinline__ void run(Carrier<Config>& carrier) {
    DenseBackward::multiply(carrier, [&](int tile, Fragment values) {
      if constexpr (Slope::kColumns > 0) values = combine<true>(values, carrier.template get<Slope>(tile));
      carrier.template put<InputDelta>(tile, values);
    });
  }
};

template <class Loss, class Outputs, class Targets, class Delta>
struct LossGradient : RowKernel {
  template <class Config>
  static __forceinline__ void run(Carrier<Config>& carrier) {
    using Mine = Share<Config, Outputs>;
    if (carrier.warp >= Mine::count()) return;
    const auto outputs = reader<Outputs>(carrier);
    const RowLoss<Loss, 1> loss(Outputs::kColumns, carrier.rows, carrier.per_row, outputs);
    float sum = 0;
    carrier.template for_own_tiles<Outputs>([&](int tile) {
      carrier.template put<Delta>(tile,
                                  loss.delta(tile, outputs(tile), carrier.template get<Targets>(tile), sum));
    });
    if (Mine::reports()) carrier.loss += sum;
  }
};

template <class Outputs>
struct StoreOutputs : RowKernel {
  template <class Config>
  static __forceinline__ void run(Carrier<Config>& carrier) {
    if (!Share<Config, Outputs>::reports()) return;
    const Job& job = carrier.arguments.job;
    carrier.template for_own_tiles<Outputs>([&](int tile) {
      store_outputs(job.outputs, carrier.template get<Outputs>(tile), carrier.rows.first, job.rows(0), tile,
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
  static __forceinline__ void prefetch(const Carrier<Config>& carrier) {
    (Kernels::prefetch(carrier), ...);
  }

  template <class Config>
  static __forceinline__ void run(Carrier<Config>& carrier) {
    (Kernels::run(carrier), ...);
    carrier.parity ^= 1U;
    // The next tile reuses the shared memory, and a signal must follow every warp's stores.
    sync_warps(Config::kWarps);
  }
};

}  // namespace sprintnn::cuda::resident
