// The tile routines of the kernels that work row by row; graph/operations.hpp says what each computes.
// A routine is a struct whose `run` the computing warps call. Its `fetch` is called by the fetching warp,
// and its `prefetch` as soon as the next rows are known.
#pragma once

#include "backend/cuda/kernels/carrier.cuh"
#include "backend/cuda/kernels/formulas.cuh"

namespace sprintnn::cuda {

struct RowKernel {
  template <class Config>
  static void fetch(Ring<Config>& /*ring*/, const char* /*packed_weights*/) {}
  template <class Config>
  static void prefetch(const Carrier<Config>& /*carrier*/) {}
};

/// The lane's values of a tile of `source`, whose rows have `Columns` elements. Zero outside it.
template <int Columns, class Element>
__forceinline__ Fragment load_rows(const Element* source, const SourceRow (&rows)[2], int tile) {
  Fragment result;
  for_each_value([&](int i) {
    const Index row = rows[Fragment::half(i)].index;
    const int column = tile * kTile + Fragment::column(i);
    const bool inside = row >= 0 && (Columns % kTile == 0 || column < Columns);
    result[i] = inside ? static_cast<float>(__ldg(source + row * Columns + column)) : 0;
  });
  return result;
}

template <class Inputs>
struct GatherInputs : RowKernel {
  template <class Config>
  static void prefetch(const Carrier<Config>& carrier) {
    const DeviceSamples& samples = carrier.arguments.samples;
    carrier.template for_own_tiles<Inputs>([&](int index) {
      const int column = Share<Config, Inputs>::tile(index) * kTile + lane() % 2 * 8;
      const Index row = lane() % 4 < 2 ? carrier.rows[0].index : carrier.rows[1].index;
      if (row < 0 || column >= Inputs::kColumns) return;
      const Index element = row * Inputs::kColumns + column;
      prefetch_to_l2(samples.bytes != nullptr ? static_cast<const void*>(samples.bytes + element)
                                              : samples.floats + element);
    });
  }

  template <class Config>
  static __forceinline__ void run(Carrier<Config>& carrier) {
    const DeviceSamples& samples = carrier.arguments.samples;
    carrier.template for_own_tiles<Inputs>([&](int index) {
      const int tile = Share<Config, Inputs>::tile(index);
      Fragment shift;
      Fragment scale;
      for_each_value([&](int i) {
        shift[i] = __ldg(samples.shift + tile * kTile + Fragment::column(i));
        scale[i] = __ldg(samples.scale + tile * kTile + Fragment::column(i));
      });
      Fragment x = samples.bytes != nullptr ? load_rows<Inputs::kColumns>(samples.bytes, carrier.rows, tile)
                                            : load_rows<Inputs::kColumns>(samples.floats, carrier.rows, tile);
      for_each_value([&](int i) {
        x[i] = carrier.rows[Fragment::half(i)].index >= 0 ? (x[i] - shift[i]) * scale[i] : 0;
      });
      carrier.template put<Inputs>(index, x);
    });
  }
};

template <class Targets>
struct GatherTargets : RowKernel {
  template <class Config>
  static __forceinline__ void run(Carrier<Config>& carrier) {
    const ResidentArguments& arguments = carrier.arguments;
    carrier.template for_own_tiles<Targets>([&](int index) {
      const int tile = Share<Config, Targets>::tile(index);
      Fragment targets;
      if (arguments.samples.classes == nullptr) {
        targets = load_rows<Targets::kColumns>(arguments.samples.targets, carrier.rows, tile);
      } else {
        for_each_value([&](int i) {
          targets[i] = class_target(carrier.rows[Fragment::half(i)].label, tile * kTile + Fragment::column(i),
                                    Targets::kColumns, arguments.label_smoothing);
        });
      }
      carrier.template put<Targets>(index, targets);
    });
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

  /// Calls `finish(index, sums)` for each of the warp's tiles.
  template <class Config, class Finish>
  static __forceinline__ void multiply(Carrier<Config>& carrier, Finish finish) {
    using Mine = Share<Config, Output>;
    carrier.template await<Input>();
#pragma unroll 1
    for (int first = 0; first < Mine::kMost; first += Config::kWarps) {
      if (first + carrier.warp < Mine::count()) {
        finish(first + carrier.warp, sum_strip(carrier));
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
        sum.add(carrier.template address<Input>(first + k), weights + k * kTileBytes);
      return weights + terms * kTileBytes;
    };
#pragma unroll 1
    for (int first = 0; first < kLast; first += kEach) {
      add_stretch(first, kEach);
      carrier.ring.release();
    }
    const auto* biases = reinterpret_cast<const float*>(add_stretch(kLast, kTerms - kLast));
    Fragment result = sum.finish();
    if constexpr (Biased) for_each_value([&](int i) { result[i] += biases[Fragment::column(i)]; });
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
    Dense::multiply(carrier, [&](int index, Fragment values) {
      const DropoutMask dropout(carrier.dropout_key, Spec::kLayer, Output::kColumns, Spec::kDropout);
      const int first_column = Share<Config, Output>::tile(index) * kTile;
      Fragment slopes;
      for_each_value([&](int i) {
        const formula::Sloped result = Spec::Activation::at(values[i]);
        const float kept = Spec::kDropout > 0 ? dropout.factor(static_cast<unsigned>(carrier.batch_row(i)),
                                                               first_column + Fragment::column(i))
                                              : 1;
        values[i] = kept * result.value;
        slopes[i] = kept * result.slope;
      });
      carrier.template put<Output>(index, values);
      if constexpr (Spec::Slope::kColumns > 0) carrier.template put<typename Spec::Slope>(index, slopes);
    });
  }
};

/// `Spec` names the Delta, Slope and InputDelta types, and kFirstTile.
template <class Spec>
struct DenseBackward : Product<typename Spec::Delta, typename Spec::InputDelta, Spec::kFirstTile, false> {
  template <class Config>
  static __forceinline__ void run(Carrier<Config>& carrier) {
    DenseBackward::multiply(carrier, [&](int index, Fragment values) {
      const Fragment slopes = Fragment::load(carrier.template address<typename Spec::Slope>(index));
      for_each_value([&](int i) { values[i] *= slopes[i]; });
      carrier.template put<typename Spec::InputDelta>(index, values);
    });
  }
};

/// `Spec` names the Loss, Outputs, Targets and Delta types.
template <class Spec>
struct LossGradient : RowKernel {
  using Outputs = typename Spec::Outputs;
  using Loss = typename Spec::Loss;

  template <class Config>
  static __forceinline__ void run(Carrier<Config>& carrier) {
    using Mine = Share<Config, Outputs>;
    if constexpr (Outputs::kWhole) carrier.template await<Outputs>();
    if (carrier.warp >= Mine::count()) return;
    float largest[2]{};
    float log_sum[2]{};
    if constexpr (Loss::kSoftmax) normalise(carrier, largest, log_sum);

    carrier.template for_own_tiles<Outputs>([&](int index) {
      const int tile = Mine::tile(index);
      const Fragment outputs =
          Fragment::load(carrier.template address<Outputs>(Outputs::kWhole ? tile : index));
      const Fragment targets = Fragment::load(carrier.template address<typename Spec::Targets>(index));
      Fragment delta;
      float loss = 0;
      for_each_value([&](int i) {
        const int half = Fragment::half(i);
        const formula::Sloped term = Loss::at(outputs[i] - largest[half] - log_sum[half], targets[i]);
        const float weight = carrier.rows[half].weight * (Loss::kSoftmax ? 1 : 1.0F / Outputs::kColumns);
        delta[i] = weight * carrier.per_row * term.slope;
        if (is_real(tile, i)) loss += weight * term.value;
      });
      carrier.template put<typename Spec::Delta>(index, delta);
      if (Mine::reports()) carrier.loss += loss;
    });
  }

 private:
  static bool is_real(int tile, int i) { return tile * kTile + Fragment::column(i) < Outputs::kColumns; }

  /// Folds `combine` over the whole of each of the lane's two rows, which four neighbouring lanes share.
  template <class Config, class Term, class Combine>
  static __forceinline__ void reduce_rows(Carrier<Config>& carrier, float (&result)[2], Term term,
                                          Combine combine) {
#pragma unroll 1
    for (int tile = 0; tile < tiles_in(Outputs::kColumns); ++tile) {
      const Fragment outputs = Fragment::load(carrier.template address<Outputs>(tile));
      for_each_value([&](int i) {
        const int half = Fragment::half(i);
        const float combined = combine(result[half], term(outputs[i], half));
        result[half] = is_real(tile, i) ? combined : result[half];
      });
    }
#pragma unroll
    for (float& value : result) {
      value = combine(value, __shfl_xor_sync(kAllLanes, value, 1));
      value = combine(value, __shfl_xor_sync(kAllLanes, value, 2));
    }
  }

  template <class Config>
  static __forceinline__ void normalise(Carrier<Config>& carrier, float (&largest)[2], float (&log_sum)[2]) {
    largest[0] = largest[1] = kLowest;
    reduce_rows(
        carrier, largest, [](float z, int) { return z; }, [](float a, float b) { return fmaxf(a, b); });
    reduce_rows(
        carrier, log_sum, [&](float z, int half) { return __expf(z - largest[half]); },
        [](float a, float b) { return a + b; });
    log_sum[0] = __logf(log_sum[0]);
    log_sum[1] = __logf(log_sum[1]);
  }
};

template <class Outputs>
struct StoreOutputs : RowKernel {
  template <class Config>
  static __forceinline__ void run(Carrier<Config>& carrier) {
    using Mine = Share<Config, Outputs>;
    if (!Mine::reports()) return;
    carrier.template for_own_tiles<Outputs>([&](int index) {
      const Fragment outputs = Fragment::load(carrier.template address<Outputs>(index));
      for_each_value([&](int i) {
        const int column = Mine::tile(index) * kTile + Fragment::column(i);
        if (carrier.rows[Fragment::half(i)].index >= 0 && column < Outputs::kColumns) {
          carrier.arguments.outputs[carrier.batch_row(i) * Outputs::kColumns + column] = outputs[i];
        }
      });
    });
  }
};

/// The kernels of a stage, fused.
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

}  // namespace sprintnn::cuda
