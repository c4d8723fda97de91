// The products of one pass over the rows on Hopper. A turn leaves every input and delta in shared memory, and
// their gradients are summed together at its end.
#pragma once

#include "backend/cuda/kernels/streaming/bf16_layer.cuh"
#include "backend/cuda/kernels/wgmma.cuh"

namespace sprintnn::cuda::streaming {

/// The gradients of the layers from `L` on that belong to `Pass`. A warpgroup takes every kWarpgroups-th
/// block of 64 outputs, or of 64 inputs if swapped. One without a block repeats the last, and stores nothing.
template <class Config, int Pass, int L = 0>
struct WarpgroupGradients {
  static void pin_sums() {}
  static void start(int /*warp*/) {}
  static void store(const Arguments& /*arguments*/, int /*warp*/) {}
};

template <class Config, int Pass, int L>
  requires(L < Config::kLayers && Config::template Layer<L>::kPass != Pass)
struct WarpgroupGradients<Config, Pass, L> : WarpgroupGradients<Config, Pass, L + 1> {};

template <class Config, int Pass, int L>
  requires(L < Config::kLayers && Config::template Layer<L>::kPass == Pass)
struct WarpgroupGradients<Config, Pass, L> {
  using Layer = LayerOnChip<Config, L>;
  static constexpr int kDown = Layer::kSwapped ? Layer::kIn : Layer::kOut;
  static constexpr int kAcross = Layer::kSwapped ? Layer::kOut : Layer::kIn;
  static constexpr int kBlocks = ceil_div(kDown, Layer::kWarps);
  static constexpr int kBiasBlocks = ceil_div(Layer::kOut, Layer::kWarps);

  Fragment weights[kBlocks][kAcross]{};
  Fragment biases[kBiasBlocks][1]{};
  WarpgroupGradients<Config, Pass, L + 1> rest;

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

/// A prediction's `Pass` is -1.
template <class Config, int Pass>
class PassProducts {
 public:
  __forceinline__ PassProducts(const Arguments& arguments, int warp) : arguments_(arguments), warp_(warp) {}

  /// Ends in a barrier, after which the products see the weights.
  static void prepare_block() {
    if (threadIdx.x < kTileArea / 2)
      reinterpret_cast<unsigned*>(shared_memory() + Config::kOnes)[threadIdx.x] = kTwoOnes;
    sync_for_products();
  }

  void begin_turn() {}

  /// sums += x × weightsᵀ, or x × weights going backward.
  template <int L, bool Backward, int Terms, int Tiles>
  __forceinline__ void multiply(const Operands<Terms>& x, Fragment (&sums)[Tiles]) {
    pin(sums);
    begin_products();
    unrolled<Terms>([&](int term) {
      start_products<typename LayerOnChip<Config, L>::Weights, Backward>(sums, x.tiles[term], term);
    });
    finish_products();
    pin(sums);
  }

  /// The layer's input is in shared memory already.
  template <int L, int Tiles>
  __forceinline__ void add_gradient(const Operands<Tiles>& delta) {
    unrolled<Tiles>([&](int tile) { LayerOnChip<Config, L>::Delta::store(warp_, tile, delta.tiles[tile]); });
  }

  __forceinline__ void end_turn() {
    sync_for_products();
    gradients_.pin_sums();
    begin_products();
    gradients_.start(warp_);
    finish_products();
    gradients_.pin_sums();
    // The next turn overwrites what another warp may still be reading.
    __syncthreads();
  }

  __forceinline__ void end_pass() const { gradients_.store(arguments_, warp_); }

 private:
  const Arguments& arguments_;
  int warp_;
  WarpgroupGradients<Config, Pass> gradients_;
};

}  // namespace sprintnn::cuda::streaming
