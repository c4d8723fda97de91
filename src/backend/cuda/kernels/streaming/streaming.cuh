// The streaming kernel, for narrow networks at large batches on Hopper. The weights stay in shared memory,
// rows stream past in registers, and each block sums its part of the gradient in registers too. Global memory
// sees only the rows and the finished parts.
//
// Where the whole gradient does not fit in registers, the layers are divided among several passes over the
// rows. Recomputing the activations for each pass costs less than storing them would.
//
// `Config` is generated. For each layer it has a struct `Layer<L>` with the Activation, and the constants
// kInputs, kOutputs, kDropout, kRelu, kFirstTile (of the packed weights), kPass, kSwapped (the gradient is
// summed transposed), and places in shared memory: kWeights, kBiases, kSlopes, and in its pass kInput and
// kDelta.
#pragma once

#include "backend/cuda/kernels/bf16.cuh"
#include "backend/cuda/kernels/streaming/arguments.hpp"
#include "backend/cuda/kernels/streaming/wgmma.cuh"
#include "backend/cuda/kernels/tile_routines.cuh"

namespace sprintnn::cuda::streaming {

/// A warp's 16 rows of a tensor, in bfloat16.
template <int Tiles>
struct Operands {
  uint4 tiles[Tiles];
};

template <int Count>
__forceinline__ void unrolled(auto visit) {
#pragma unroll
  for (int i = 0; i < Count; ++i) visit(i);
}

template <class Config, int L>
struct LayerOnChip : Config::template Layer<L> {
  using Spec = typename Config::template Layer<L>;
  static constexpr int kIn = tiles_in(Spec::kInputs);
  static constexpr int kOut = tiles_in(Spec::kOutputs);
  static constexpr int kWarps = Config::kGroups * kGroupWarps;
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

/// The gradients of the layers from `L` on that belong to `Pass`. A warpgroup takes every kGroups-th block of
/// 64 outputs, or of 64 inputs if swapped. One without a block repeats the last, and stores nothing.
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
      return min(block * Layer::kWarps + warp, tiles - 1) / kGroupWarps * kGroupWarps;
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
    const auto store_tile = [&](int output, int input, const Fragment& sums) {
      const Index tile = (static_cast<Index>(blockIdx.x) * Layer::kOut + output) * (Layer::kIn + 1) + input;
      sums.packed().store(arguments.parts[L] + tile * Fragment::kBytes);
    };
    unrolled<kBlocks>([&](int block) {
      const int down = block * Layer::kWarps + warp;
      if (down >= kDown) return;
      unrolled<kAcross>([&](int across) {
        if constexpr (Layer::kSwapped) {
          store_tile(across, down, transposed(weights[block][across]));
        } else {
          store_tile(down, across, weights[block][across]);
        }
      });
    });
    unrolled<kBiasBlocks>([&](int block) {
      if (block * Layer::kWarps + warp < Layer::kOut)
        store_tile(block * Layer::kWarps + warp, Layer::kIn, biases[block][0]);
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
      return Bf16::rows_of(combine<true>(sums, Bf16::widen(slope_place(tile)))).pieces[0];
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
class Block {
 public:
  explicit __forceinline__ Block(const Arguments& arguments)
      : arguments_(arguments),
        job_(arguments.job),
        warp_(warp()),
        first_(arguments.row_tiles[blockIdx.x]),
        end_tile_(arguments.row_tiles[blockIdx.x + 1]),
        end_(min(end_tile_ * kTile, job_.rows(arguments.step))) {}

  __forceinline__ void run() {
    if constexpr (Config::kPasses > 0)
      reinterpret_cast<unsigned*>(shared_memory() + Config::kOnes)[threadIdx.x % 128] = 0x3f803f80;
    follow_earlier_kernels();
    TaskStamp* const stamp = threadIdx.x == 0 && job_.stamps != nullptr ? job_.stamps + blockIdx.x : nullptr;
    stamp_start(stamp);
    prefetch(TileRows::locate(job_, arguments_.step, first_ + warp_, end_));
    Layer<0>::bring(arguments_.packed_weights, warp_);
    sync_for_products();
    if constexpr (Config::kPasses == 0) {
      for_each_tile([&](const auto& inputs) { carry<0, -1>(inputs); });
    } else {
      dropout_key_ = job_.values[arguments_.step].dropout_key;
      sum_gradients<0>();
      const float loss = sum_lanes(loss_);
      if (lane() == 0) atomicAdd(arguments_.losses + blockIdx.x * kWarps + warp_, static_cast<double>(loss));
    }
    stamp_end(stamp);
  }

 private:
  template <int L>
  using Layer = LayerOnChip<Config, L>;
  using Last = Layer<Config::kLayers - 1>;
  static constexpr int kWarps = Config::kGroups * kGroupWarps;

  __forceinline__ void prefetch(const TileRows& rows) const {
    unrolled<Layer<0>::kIn>([&](int tile) { prefetch_inputs(job_.samples, rows, tile, Layer<0>::kInputs); });
    if constexpr (Config::kPasses > 0)
      unrolled<Last::kOut>([&](int tile) { rows.prefetch(job_.samples.targets, tile, Last::kOutputs); });
  }

  __forceinline__ void for_each_tile(auto visit) {
    TileRows next = TileRows::locate(job_, arguments_.step, first_ + warp_, end_);
#pragma unroll 1
    for (int tile = first_; tile < end_tile_; tile += kWarps) {
      rows_ = next;
      Fragment raw[Layer<0>::kIn];
      unrolled<Layer<0>::kIn>(
          [&](int i) { raw[i] = load_inputs(job_.samples, rows_, i, Layer<0>::kInputs); });
      if constexpr (Config::kPasses > 0) rows_.load_labels(job_.samples);
      next = TileRows::locate(job_, arguments_.step, tile + kWarps + warp_, end_);
      prefetch(next);
      Operands<Layer<0>::kIn> inputs;
      unrolled<Layer<0>::kIn>([&](int i) {
        inputs.tiles[i] = Bf16::rows_of(scale_inputs(raw[i], job_.samples, rows_, i)).pieces[0];
      });
      visit(inputs);
    }
  }

  template <int Pass>
  __forceinline__ void sum_gradients() {
    Gradients<Config, Pass> gradients;
    for_each_tile([&](const auto& inputs) {
      carry<0, Pass>(inputs);
      sync_for_products();
      gradients.pin_sums();
      begin_products();
      gradients.start(warp_);
      finish_products();
      gradients.pin_sums();
      // The next tile overwrites what the other warpgroup may still be reading.
      __syncthreads();
    });
    gradients.store(arguments_, warp_);
    if constexpr (Pass + 1 < Config::kPasses) sum_gradients<Pass + 1>();
  }

  /// Takes the rows from layer L to the loss, and back as far as `Pass` needs. Returns this layer's delta.
  template <int L, int Pass>
  __forceinline__ Operands<Layer<L>::kOut> carry(const Operands<Layer<L>::kIn>& input) {
    using Own = Layer<L>;
    constexpr bool kComesBack = Pass >= 0 && Own::kPass >= Pass;
    if constexpr (Own::kPass == Pass)
      unrolled<Own::kIn>([&](int tile) { Own::Input::store(warp_, tile, input.tiles[tile]); });
    Fragment sums[Own::kOut];
    unrolled<Own::kOut>([&](int tile) { sums[tile] = spread_row(Own::biases(), tile); });
    Operands<Own::kOut> delta{};

    if constexpr (L + 1 == Config::kLayers) {
      finish<Pass>(input, sums, delta);
    } else {
      Own::template multiply<false>(input, sums);
      Activations<Own, kComesBack> activations;
      const auto above = carry<L + 1, Pass>(
          activations.forward(sums, {dropout_key_, L, Own::kOutputs, Own::kDropout}, rows_.first));
      if constexpr (kComesBack) {
        unrolled<Own::kOut>([&](int tile) { sums[tile] = {}; });
        Layer<L + 1>::template multiply<true>(above, sums);
        unrolled<Own::kOut>([&](int tile) { delta.tiles[tile] = activations.backward(sums[tile], tile); });
      }
    }
    if constexpr (Own::kPass == Pass)
      unrolled<Own::kOut>([&](int tile) { Own::Delta::store(warp_, tile, delta.tiles[tile]); });
    return delta;
  }

  /// The last layer, and then the outputs or the loss.
  template <int Pass>
  __forceinline__ void finish(const Operands<Last::kIn>& input, Fragment (&sums)[Last::kOut],
                              Operands<Last::kOut>& delta) {
    Fragment targets[Last::kOut];
    if constexpr (Pass >= 0)
      unrolled<Last::kOut>(
          [&](int tile) { targets[tile] = gather_targets(job_, rows_, tile, Last::kOutputs); });
    Last::template multiply<false>(input, sums);
    if constexpr (Pass < 0) {
      unrolled<Last::kOut>([&](int tile) {
        activate<typename Last::Activation, false>(sums[tile], {0, 0, 0, 0}, 0, tile);
        store_outputs(job_.outputs, sums[tile], rows_.first, end_, tile, Last::kOutputs);
      });
    } else {
      const RowLoss<typename Config::Loss, Last::kOut> loss(
          Last::kOutputs, rows_, 1 / static_cast<float>(job_.rows(arguments_.step)),
          [&](int tile) { return sums[tile]; });
      float sum = 0;
      unrolled<Last::kOut>([&](int tile) {
        Fragment slopes = loss.delta(tile, sums[tile], targets[tile], sum);
        clear_padding(slopes, tile, Last::kOutputs);
        delta.tiles[tile] = Bf16::rows_of(slopes).pieces[0];
      });
      if constexpr (Pass == 0) loss_ += sum;
    }
  }

  const Arguments& arguments_;
  const Job& job_;
  int warp_;
  int first_;
  int end_tile_;
  int end_;  ///< Rows from here on are padding, or another block's.
  TileRows rows_;
  unsigned dropout_key_ = 0;
  float loss_ = 0;
};

template <class Config>
__global__ void __launch_bounds__(Config::kGroups* kGroupWarps* kLanes, Config::kBlocks)
    stream_rows(const __grid_constant__ Arguments arguments) {
  Block<Config>(arguments).run();
}

}  // namespace sprintnn::cuda::streaming
