// The products of one pass over the rows on cards without wgmma, with the interface of wgmma_pass.cuh. Those
// cards have less shared memory, so each layer's gradient is summed as soon as its delta is known, and the
// next delta takes the room that this frees.
#pragma once

#include "backend/cuda/kernels/streaming/weight_queue.cuh"
#include "backend/cuda/kernels/warp_cover.hpp"

namespace sprintnn::cuda::streaming {

/// One warp's share of a layer's gradient. At the edge it repeats the last tile, and stores nothing for it.
template <class Layer>
class LayerGradient {
 public:
  __forceinline__ void add(int warp) {
    if (Grid::row(warp, 0) >= Layer::kOut || Grid::column(warp, 0) >= Layer::kIn) return;
    unrolled<Layer::kWarps>([&](int term) {
      uint4 inputs[Grid::kAcross];
      unrolled<Grid::kAcross>([&](int n) {
        inputs[n] =
            Layer::Input::template load<true>(term, within<Layer::kIn, Grid::kAcross>(Grid::column(warp, n)));
      });
      unrolled<Grid::kDown>([&](int m) {
        const uint4 deltas =
            Layer::Delta::template load<true>(term, within<Layer::kOut, Grid::kDown>(Grid::row(warp, m)));
        unrolled<Grid::kAcross>([&](int n) { Bf16::multiply_tiles(weights_[m][n], deltas, inputs[n]); });
        if (Grid::column(warp, 0) == 0) Bf16::multiply_half(biases_[m], deltas, kTwoOnes, kTwoOnes);
      });
    });
  }

  __forceinline__ void store(const Arguments& arguments, int warp) const {
    unrolled<Grid::kDown>([&](int m) {
      const int output = Grid::row(warp, m);
      if (output >= Layer::kOut) return;
      unrolled<Grid::kAcross>([&](int n) {
        if (Grid::column(warp, n) < Layer::kIn)
          Layer::store_part(arguments, output, Grid::column(warp, n), weights_[m][n]);
      });
      if (Grid::column(warp, 0) == 0)
        Layer::store_part(arguments, output, Layer::kIn,
                          {{biases_[m][0], biases_[m][1], biases_[m][2], biases_[m][3]}});
    });
  }

 private:
  static_assert(Layer::kWarps == kPatchWarps);
  static constexpr WarpCover kCover = cover_patch(Layer::kOut, Layer::kIn, false);
  using Grid = WarpGrid<kCover.warps_down, kCover.down, kCover.across>;

  template <int Tiles, int Each>
  static int within(int tile) {
    return Tiles % Each == 0 ? tile : min(tile, Tiles - 1);
  }

  Fragment weights_[Grid::kDown][Grid::kAcross]{};
  float biases_[Grid::kDown][Fragment::kValues / 2]{};
};

/// The gradients of the layers from `L` on that belong to `Pass`.
template <class Config, int Pass, int L = 0>
struct WarpGradients {
  static void store(const Arguments& /*arguments*/, int /*warp*/) {}
};

template <class Config, int Pass, int L>
  requires(L < Config::kLayers && Config::template Layer<L>::kPass != Pass)
struct WarpGradients<Config, Pass, L> : WarpGradients<Config, Pass, L + 1> {};

template <class Config, int Pass, int L>
  requires(L < Config::kLayers && Config::template Layer<L>::kPass == Pass)
struct WarpGradients<Config, Pass, L> {
  LayerGradient<LayerOnChip<Config, L>> own;
  WarpGradients<Config, Pass, L + 1> rest;

  template <int Layer>
  __forceinline__ void add(int warp) {
    if constexpr (Layer == L) {
      own.add(warp);
    } else {
      rest.template add<Layer>(warp);
    }
  }

  __forceinline__ void store(const Arguments& arguments, int warp) const {
    own.store(arguments, warp);
    rest.store(arguments, warp);
  }
};

template <class Config, int Pass>
class PassProducts {
 public:
  __forceinline__ PassProducts(const Arguments& arguments, int warp)
      : arguments_(arguments), warp_(warp), queue_(arguments, warp) {}

  static void prepare_block() { __syncthreads(); }

  /// This turn overwrites what another warp may still be reading.
  void begin_turn() { __syncthreads(); }

  template <int L, bool Backward, int Terms, int Tiles>
  __forceinline__ void multiply(const Operands<Terms>& x, Fragment (&sums)[Tiles]) {
    using Weights = typename LayerOnChip<Config, L>::Weights;
    unrolled<Terms * Tiles>([&](int i) {
      const int term = i / Tiles;
      const int tile = i % Tiles;
      if constexpr (Config::kQueued) {
        Bf16::multiply_tiles(sums[tile], x.tiles[term], queue_.tile(i));
      } else {
        Bf16::multiply_tiles(
            sums[tile], x.tiles[term],
            Weights::template load<Backward>(Backward ? term : tile, Backward ? tile : term));
      }
    });
  }

  template <int L, int Tiles>
  __forceinline__ void add_gradient(const Operands<Tiles>& delta) {
    // The delta may take the place of the operands of the gradient before it.
    if constexpr (L + 1 < Config::kLayers) {
      if constexpr (Config::template Layer<L + 1>::kPass == Pass) __syncthreads();
    }
    unrolled<Tiles>([&](int tile) { LayerOnChip<Config, L>::Delta::store(warp_, tile, delta.tiles[tile]); });
    __syncthreads();
    gradients_.template add<L>(warp_);
  }

  void end_turn() {}

  __forceinline__ void end_pass() const {
    queue_.drain();
    if constexpr (Config::kQueued) __syncthreads();
    gradients_.store(arguments_, warp_);
  }

 private:
  const Arguments& arguments_;
  int warp_;
  typename QueueOf<Config, (Pass < 0 ? 0 : Pass)>::Type queue_;
  WarpGradients<Config, Pass> gradients_;
};

}  // namespace sprintnn::cuda::streaming
