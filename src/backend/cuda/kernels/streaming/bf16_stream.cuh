// Streaming in bfloat16 on Hopper: a warpgroup's 64 rows go from layer to layer in registers, through wgmma.
//
// Where the whole gradient does not fit in registers, the layers are divided among several passes over the
// rows. Recomputing the activations for each pass costs less than storing them would.
#pragma once

#include "backend/cuda/kernels/bf16.cuh"
#include "backend/cuda/kernels/streaming/row_stream.cuh"
#include "backend/cuda/kernels/streaming/wgmma.cuh"

namespace sprintnn::cuda::streaming {

/// A warp's 16 rows of a tensor, in bfloat16.
template <int Tiles>
struct Operands {
  uint4 tiles[Tiles];
};

template <class Config, int L>
struct LayerOnChip : LayerTiles<Config, L> {
  using Spec = LayerTiles<Config, L>;
  using Spec::kIn;
  using Spec::kOut;
  static constexpr int kWarps = Config::kWarpgroups * kWarpgroupWarps;
  using Weights = SharedMatrix<Spec::kWeights, kOut>;
  using Input = SharedMatrix<Spec::kInput, kWarps>;
  using Delta = SharedMatrix<Spec::kDelta, kWarps>;

  static float* biases() { return reinterpret_cast<float*>(shared_memory() + Spec::kBiases); }

  static __forceinline__ void bring(const char* packed_weights, int warp) {
    const uint4* tiles = reinterpret_cast<const uint4*>(packed_weights) + Spec::kFirstTile * kLanes + lane();
    constexpr int kCount = kOut * (kIn + 1);
    uint4 loaded[ceil_div(kCount, kWarps)];
    unrolled<ceil_div(kCount, kWarps)>(
        [&](int i) { loaded[i] = tiles[min(warp + i * kWarps, kCount - 1) * kLanes]; });
    unrolled<ceil_div(kCount, kWarps)>([&](int i) {
      const int output = (warp + i * kWarps) / (kIn + 1);
      const int input = (warp + i * kWarps) % (kIn + 1);
      if (output < kOut && input < kIn) Weights::store(output, input, loaded[i]);
      if (output < kOut && input == kIn && lane() < 4)
        reinterpret_cast<uint4*>(biases())[4 * output + lane()] = loaded[i];
    });
    if constexpr (L + 1 < Config::kLayers) LayerOnChip<Config, L + 1>::bring(packed_weights, warp);
  }

  /// sums += x × weightsᵀ, or x × weights going backward.
  template <bool Backward, int Terms, int Tiles>
  static __forceinline__ void multiply(const Operands<Terms>& x, Fragment (&sums)[Tiles]) {
    pin(sums);
    begin_products();
    unrolled<Terms>([&](int term) { start_products<Weights, Backward>(sums, x.tiles[term], term); });
    finish_products();
    pin(sums);
  }
};

/// The gradients of the layers from `L` on that belong to `Pass`. A warpgroup takes every kWarpgroups-th
/// block of 64 outputs, or of 64 inputs if swapped. One without a block repeats the last, and stores nothing.
template <class Config, int Pass, int L = 0>
struct Gradients {
  static void pin_sums() {}
  static void start(int /*warp*/) {}
  static void store(const Arguments& /*arguments*/, int /*warp*/) {}
};

template <class Config, int Pass, int L>
  requires(L < Config::kLayers && Config::template Layer<L>::kPass != Pass)
struct Gradients<Config, Pass, L> : Gradients<Config, Pass, L + 1> {};

template <class Config, int Pass, int L>
  requires(L < Config::kLayers && Config::template Layer<L>::kPass == Pass)
struct Gradients<Config, Pass, L> {
  using Layer = LayerOnChip<Config, L>;
  static constexpr int kDown = Layer::kSwapped ? Layer::kIn : Layer::kOut;
  static constexpr int kAcross = Layer::kSwapped ? Layer::kOut : Layer::kIn;
  static constexpr int kBlocks = ceil_div(kDown, Layer::kWarps);
  static constexpr int kBiasBlocks = ceil_div(Layer::kOut, Layer::kWarps);

  Fragment weights[kBlocks][kAcross]{};
  Fragment biases[kBiasBlocks][1]{};
  Gradients<Config, Pass, L + 1> rest;

  __forceinline__ void pin_sums() {
    unrolled<kBlocks>([&](int block) { pin(weights[block]); });
    unrolled<kBiasBlocks>([&](int block) { pin(biases[block]); });
    rest.pin_sums();
  }

  __forceinline__ void start(int warp) {
    const auto first_tile = [&](int block, int tiles) {
      return min(block * Layer::kWarps + warp, tiles - 1) / kWarpgroupWarps * kWarpgroupWarps;
    };
    using Input = typename Layer::Input;
    using Delta = typename Layer::Delta;
    unrolled<Layer::kWarps>([&](int term) {
      unrolled<kBlocks>([&](int block) {
        if constexpr (Layer::kSwapped) {
          start_products<Delta, true>(weights[block],
                                      Input::template factor<true>(first_tile(block, kDown), term), term);
        } else {
          start_products<Input, true>(weights[block],
                                      Delta::template factor<true>(first_tile(block, kDown), term), term);
        }
      });
      unrolled<kBiasBlocks>([&](int block) {
        start_products<SharedMatrix<Config::kOnes, 1>, true>(
            biases[block], Delta::template factor<true>(first_tile(block, Layer::kOut), term), 0);
      });
    });
    rest.start(warp);
  }

  __forceinline__ void store(const Arguments& arguments, int warp) const {
    unrolled<kBlocks>([&](int block) {
      const int down = block * Layer::kWarps + warp;
      if (down >= kDown) return;
      unrolled<kAcross>([&](int across) {
        if constexpr (Layer::kSwapped) {
          Layer::store_part(arguments, across, down, transposed(weights[block][across]));
        } else {
          Layer::store_part(arguments, down, across, weights[block][across]);
        }
      });
    });
    unrolled<kBiasBlocks>([&](int block) {
      if (block * Layer::kWarps + warp < Layer::kOut)
        Layer::store_part(arguments, block * Layer::kWarps + warp, Layer::kIn, biases[block][0]);
    });
    rest.store(arguments, warp);
  }
};

/// A hidden layer's activation, and what the backward pass needs of it: a bit for each ReLU, in registers, or
/// the slopes in shared memory.
template <class Layer, bool KeepsSlopes>
class Activations {
 public:
  __forceinline__ Operands<Layer::kOut> forward(Fragment (&sums)[Layer::kOut], const DropoutMask& dropout,
                                                int first_row) {
    Operands<Layer::kOut> outputs;
    unrolled<Layer::kOut>([&](int tile) {
      Fragment& values = sums[tile];
      if constexpr (Layer::kRelu) {
        activate<formula::Identity, (Layer::kDropout > 0)>(values, dropout, first_row, tile);
        const auto pair = [&](int i) { return rectify(values[2 * i], values[2 * i + 1], 4 * tile + i); };
        outputs.tiles[tile] = {pair(0), pair(1), pair(2), pair(3)};
      } else {
        const Fragment slopes =
            activate<typename Layer::Activation, (Layer::kDropout > 0)>(values, dropout, first_row, tile);
        clear_padding(values, tile, Layer::kOutputs);
        outputs.tiles[tile] = Bf16::rows_of(values).pieces[0];
        if constexpr (KeepsSlopes) slope_place(tile) = Bf16::rows_of(slopes).pieces[0];
      }
    });
    return outputs;
  }

  [[nodiscard]] __forceinline__ uint4 backward(const Fragment& sums, int tile) const {
    if constexpr (Layer::kRelu) {
      const uint4 all = Bf16::rows_of(changed(sums, [](float x, int) {
                          return Layer::kDropout > 0 ? x / (1 - Layer::kDropout) : x;
                        })).pieces[0];
      return {all.x & gate(4 * tile), all.y & gate(4 * tile + 1), all.z & gate(4 * tile + 2),
              all.w & gate(4 * tile + 3)};
    } else {
      return Bf16::rows_of(combine<formula::Multiply>(sums, Bf16::widen(slope_place(tile)))).pieces[0];
    }
  }

 private:
  static uint4& slope_place(int tile) {
    return reinterpret_cast<uint4*>(shared_memory() +
                                    Layer::kSlopes)[tile * Layer::kWarps * kLanes + threadIdx.x];
  }

  __forceinline__ unsigned rectify(float low, float high, int index) {
    unsigned pair = 0;
    asm("cvt.rn.relu.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    if constexpr (KeepsSlopes) {
      unsigned positive = 0;
      asm("set.gt.u32.bf16x2 %0, %1, %2;" : "=r"(positive) : "r"(pair), "r"(0));
      bits_[index / 16] |= positive & (0x10001U << (index % 16));
      // Or the compiler would put this off until the backward pass, and keep every output alive until then.
      asm volatile("" : "+r"(bits_[index / 16]));
    }
    return pair;
  }

  /// All ones in each half whose output was positive: its bit goes to the sign, which the permute spreads.
  [[nodiscard]] __forceinline__ unsigned gate(int index) const {
    unsigned mask = 0;
    asm("prmt.b32 %0, %1, 0, 0xbb99;" : "=r"(mask) : "r"(bits_[index / 16] << (15 - index % 16)));
    return mask;
  }

  unsigned bits_[ceil_div(Layer::kOut, 4)]{};
};

template <class Config>
class Bf16Block : public RowStream<Config> {
 public:
  using RowStream<Config>::RowStream;

  __forceinline__ void run() {
    this->begin();
    if (threadIdx.x < kTileArea / 2)
      reinterpret_cast<unsigned*>(shared_memory() + Config::kOnes)[threadIdx.x] = 0x3f803f80;
    Layer<0>::bring(this->arguments_.packed_weights, this->warp_);
    sync_for_products();
    if constexpr (Bf16Block::kTraining) {
      sum_gradients<0>();
      this->report_loss();
    } else {
      this->for_each_turn([&](const auto& inputs) { propagate<0, -1>(rounded(inputs)); });
    }
  }

 private:
  template <int L>
  using Layer = LayerOnChip<Config, L>;

  template <int Tiles>
  static __forceinline__ Operands<Tiles> rounded(const Fragment (&values)[Tiles]) {
    Operands<Tiles> operands;
    unrolled<Tiles>([&](int tile) { operands.tiles[tile] = Bf16::rows_of(values[tile]).pieces[0]; });
    return operands;
  }

  template <int Pass>
  __forceinline__ void sum_gradients() {
    Gradients<Config, Pass> gradients;
    this->for_each_turn([&](const auto& inputs) {
      propagate<0, Pass>(rounded(inputs));
      sync_for_products();
      gradients.pin_sums();
      begin_products();
      gradients.start(this->warp_);
      finish_products();
      gradients.pin_sums();
      // The next turn overwrites what another warp may still be reading.
      __syncthreads();
    });
    gradients.store(this->arguments_, this->warp_);
    if constexpr (Pass + 1 < Config::kPasses) sum_gradients<Pass + 1>();
  }

  /// Takes the rows from layer L to the loss, and back as far as `Pass` needs. Returns this layer's delta.
  template <int L, int Pass>
  __forceinline__ Operands<Layer<L>::kOut> propagate(const Operands<Layer<L>::kIn>& input) {
    using Own = Layer<L>;
    constexpr bool kComesBack = Pass >= 0 && Own::kPass >= Pass;
    if constexpr (Own::kPass == Pass)
      unrolled<Own::kIn>([&](int tile) { Own::Input::store(this->warp_, tile, input.tiles[tile]); });
    Fragment sums[Own::kOut];
    unrolled<Own::kOut>([&](int tile) { sums[tile] = spread_row(Own::biases(), tile); });
    Operands<Own::kOut> delta{};

    if constexpr (L + 1 == Config::kLayers) {
      this->finish_rows(sums, Pass == 0, [&] { Own::template multiply<false>(input, sums); });
      delta = rounded(sums);
    } else {
      Own::template multiply<false>(input, sums);
      Activations<Own, kComesBack> activations;
      const auto above = propagate<L + 1, Pass>(activations.forward(
          sums, {this->dropout_key_, L, Own::kOutputs, Own::kDropout}, this->rows_.first));
      if constexpr (kComesBack) {
        unrolled<Own::kOut>([&](int tile) { sums[tile] = {}; });
        Layer<L + 1>::template multiply<true>(above, sums);
        unrolled<Own::kOut>([&](int tile) { delta.tiles[tile] = activations.backward(sums[tile], tile); });
      }
    }
    if constexpr (Own::kPass == Pass)
      unrolled<Own::kOut>([&](int tile) { Own::Delta::store(this->warp_, tile, delta.tiles[tile]); });
    return delta;
  }
};

}  // namespace sprintnn::cuda::streaming
