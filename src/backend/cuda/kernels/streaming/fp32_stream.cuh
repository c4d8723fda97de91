// Streaming in float32. Without tensor cores a warp needs several tiles each way to keep its multipliers
// busy, so the block takes 128 rows through each layer together, in shared memory. Slopes stay in registers,
// and on the way back each delta replaces the activations that it belongs to.
//
// A prediction whose weights do not fit has two stages for them, of `Config::kStageBytes` each: one layer's
// arrive while the layer before it runs. Each layer's output then replaces its input.
#pragma once

#include "backend/cuda/kernels/fp32.cuh"
#include "backend/cuda/kernels/streaming/row_stream.cuh"
#include "backend/cuda/kernels/warp_cover.hpp"

namespace sprintnn::cuda::streaming {

/// Tiles in shared memory, `Pitch` to a row.
template <int Offset, int Pitch>
struct SharedTiles {
  static char* at(int row, int column) {
    return shared_memory() + Offset + (row * Pitch + column) * Fragment::kBytes;
  }

  static void store(int row, int column, const Fragment& values) {
    Fp32::store(values, at(row, column), [](float2* place, float2 pair) { *place = pair; });
  }
};

/// One warp's share of a patch of Rows × Columns tiles. At the edge it repeats the last tile, and ignores
/// that.
template <int Rows, int Columns, WarpCover Cover = cover_patch(Rows, Columns, true)>
struct PatchSums {
  using Grid = WarpGrid<Cover.warps_down, Cover.down, Cover.across>;
  Fragment tiles[Grid::kDown][Grid::kAcross]{};

  /// `left(row)` and `right(column)` give the first term's tiles; the pitches are the tiles from term to
  /// term.
  template <bool OverRows>
  __forceinline__ void add(int warp, int terms, auto left, int left_pitch, auto right, int right_pitch) {
    if (Grid::row(warp, 0) >= Rows || Grid::column(warp, 0) >= Columns) return;
#pragma unroll 1
    for (int term = 0; term < terms; ++term) {
      const char* a[Grid::kDown];
      const char* b[Grid::kAcross];
      unrolled<Grid::kDown>([&](int m) {
        a[m] = left(min(Grid::row(warp, m), Rows - 1)) + term * left_pitch * Fragment::kBytes;
      });
      unrolled<Grid::kAcross>([&](int n) {
        b[n] = right(min(Grid::column(warp, n), Columns - 1)) + term * right_pitch * Fragment::kBytes;
      });
      Fp32::multiply_add<OverRows>(tiles, a, b, 0);
    }
  }

  /// Calls `visit(row, column, own tile, other's tile)` on each real tile.
  __forceinline__ void for_each(int warp, PatchSums& other, auto visit) {
    unrolled<Grid::kDown * Grid::kAcross>([&](int i) {
      const int m = i / Grid::kAcross;
      const int n = i % Grid::kAcross;
      if (Grid::row(warp, m) < Rows && Grid::column(warp, n) < Columns)
        visit(Grid::row(warp, m), Grid::column(warp, n), tiles[m][n], other.tiles[m][n]);
    });
  }
};

template <class Config, int L>
struct Fp32Layer : LayerTiles<Config, L> {
  using Tiles = LayerTiles<Config, L>;
  using Input = SharedTiles<Tiles::kInput, Tiles::kIn>;
  using Output = SharedTiles<Tiles::kDelta, Tiles::kOut>;
  using Forward = SharedTiles<Tiles::kFirstTile * Fragment::kBytes, Tiles::kIn + 1>;
  using Backward = SharedTiles<Tiles::kFirstBackwardTile * Fragment::kBytes, Tiles::kOut>;

  /// `shift` is how far the layer's weights are from their place among all the packed weights.
  static Fragment biases(int tile, int shift) {
    return spread_row(reinterpret_cast<const float*>(Forward::at(tile, Tiles::kIn) + shift), 0);
  }

  template <class From, class Weights>
  static __forceinline__ void multiply(auto& sums, int warp, int terms, int shift = 0) {
    sums.template add<false>(
        warp, terms, [](int row) { return From::at(row, 0); }, 1,
        [=](int column) { return Weights::at(column, 0) + shift; }, 1);
  }
};

/// The gradients of the layers from L on.
template <class Config, int L = 0>
struct Fp32Gradients {
  static void store(const Arguments& /*arguments*/, int /*warp*/) {}
};

template <class Config, int L>
  requires(L < Config::kLayers)
struct Fp32Gradients<Config, L> {
  using Layer = Fp32Layer<Config, L>;
  PatchSums<Layer::kOut, Layer::kIn> weights;
  Fragment deltas{};  ///< Summed tile on tile; the biases' gradient is their columns' sums.
  Fp32Gradients<Config, L + 1> rest;

  /// The last warps take the biases, as they are the likeliest to have no weights.
  static int bias_tile(int warp) { return kPatchWarps - 1 - warp; }

  __forceinline__ void add(int warp) {
    weights.template add<true>(
        warp, kPatchWarps, [](int output) { return Layer::Output::at(0, output); }, Layer::kOut,
        [](int input) { return Layer::Input::at(0, input); }, Layer::kIn);
    if (bias_tile(warp) >= Layer::kOut) return;
    unrolled<kPatchWarps>([&](int row) {
      deltas = combine<formula::Add>(deltas, Fp32::load(Layer::Output::at(row, bias_tile(warp))));
    });
  }

  __forceinline__ void store(const Arguments& arguments, int warp) {
    weights.for_each(warp, weights, [&](int output, int input, const Fragment& sums, const Fragment&) {
      Layer::store_part(arguments, output, input, sums);
    });
    if (bias_tile(warp) < Layer::kOut)
      Layer::store_part(arguments, bias_tile(warp), Layer::kIn, column_sums(deltas));
    rest.store(arguments, warp);
  }
};

template <class Config>
class Fp32Block : public RowStream<Config> {
 public:
  using RowStream<Config>::RowStream;

  __forceinline__ void run() {
    this->begin();
    if constexpr (kStaged) {
      stage<0>();
    } else {
      start_copy(0, Config::kPackedTiles, 0);
    }
    Fp32Gradients<Config> gradients;
    this->for_each_turn([&](const auto& inputs) {
      // The last turn may still be reading what this one overwrites.
      __syncthreads();
      unrolled<Layer<0>::kIn>([&](int tile) { Layer<0>::Input::store(this->warp_, tile, inputs[tile]); });
      propagate<0>(gradients);
      if constexpr (Fp32Block::kTraining) gradients.add(this->warp_);
      if constexpr (Fp32Block::kTraining && Fp32Block::kReturnedTiles > 0) return_to_inputs();
    });
    await_copies();
    if constexpr (Fp32Block::kTraining) {
      gradients.store(this->arguments_, this->warp_);
      this->report_loss();
    }
  }

 private:
  template <int L>
  using Layer = Fp32Layer<Config, L>;
  static constexpr bool kStaged = Config::kStageBytes > 0;

  /// Shared memory starts with the packed weights, as they are, or with the two stages.
  void start_copy(int first_tile, int tiles, int place) const {
    const char* from = this->arguments_.packed_weights + first_tile * Fragment::kBytes;
#pragma unroll 2
    for (int offset = 16 * static_cast<int>(threadIdx.x); offset < tiles * Fragment::kBytes;
         offset += 16 * kPatchWarps * kLanes) {
      copy_async(shared_address(shared_memory()) + place + offset, from + offset);
    }
  }

  template <int L>
  void stage() const {
    start_copy(Layer<L>::kFirstTile, Layer<L>::kOut * (Layer<L>::kIn + 1), stage_ * Config::kStageBytes);
  }

  static void await_copies() { asm volatile("cp.async.wait_all;" ::: "memory"); }

  __forceinline__ void return_to_inputs() const {
    using First = Layer<0>;
    const int warp = this->warp_;
    PatchSums<kPatchWarps, Fp32Block::kReturnedTiles> sums;
    First::template multiply<typename First::Output, typename First::Backward>(sums, warp, First::kOut);
    sums.for_each(warp, sums, [&](int row, int column, const Fragment& sum, const Fragment&) {
      this->store_input_delta(sum, this->rows_.first + (row - warp) * kTile, column);
    });
  }

  /// Takes the rows from layer L on. In training it comes back, and leaves this layer's delta for all to
  /// read.
  template <int L>
  __forceinline__ void propagate(Fp32Gradients<Config, L>& gradients) {
    using Own = Layer<L>;
    const int warp = this->warp_;
    await_copies();
    __syncthreads();
    const int shift = kStaged ? stage_ * Config::kStageBytes - Own::kFirstTile * Fragment::kBytes : 0;
    if constexpr (kStaged) {
      stage_ ^= 1;
      stage<(L + 1) % Config::kLayers>();
    }
    if constexpr (L + 1 == Config::kLayers) {
      // The loss needs a warp to hold whole rows.
      PatchSums<kPatchWarps, Own::kOut, WarpCover{kPatchWarps, 1, Own::kOut}> sums;
      unrolled<Own::kOut>([&](int tile) { sums.tiles[0][tile] = Own::biases(tile, shift); });
      this->finish_rows(sums.tiles[0], true, [&] {
        Own::template multiply<typename Own::Input, typename Own::Forward>(sums, warp, Own::kIn, shift);
      });
      if constexpr (Fp32Block::kTraining)
        unrolled<Own::kOut>([&](int tile) { Own::Output::store(warp, tile, sums.tiles[0][tile]); });
    } else {
      PatchSums<kPatchWarps, Own::kOut> sums;
      PatchSums<kPatchWarps, Own::kOut> slopes;
      Own::template multiply<typename Own::Input, typename Own::Forward>(sums, warp, Own::kIn, shift);
      if constexpr (kStaged) __syncthreads();
      sums.for_each(warp, slopes, [&](int row, int column, const Fragment& sum, Fragment& slope) {
        Fragment values = combine<formula::Add>(sum, Own::biases(column, shift));
        slope = activate<typename Own::Activation, (Own::kDropout > 0)>(
            values, {this->dropout_key_, L, Own::kOutputs, Own::kDropout},
            this->rows_.first + (row - warp) * kTile, column);
        clear_padding(values, column, Own::kOutputs);
        Own::Output::store(row, column, values);
      });
      propagate<L + 1>(gradients.rest);
      if constexpr (Fp32Block::kTraining) {
        using Above = Layer<L + 1>;
        gradients.rest.add(warp);
        sums = {};
        Above::template multiply<typename Above::Output, typename Above::Backward>(sums, warp, Above::kOut);
        // The gradient above has now read the activations that the delta replaces.
        __syncthreads();
        sums.for_each(warp, slopes, [&](int row, int column, const Fragment& sum, const Fragment& slope) {
          Own::Output::store(row, column, combine<formula::Multiply>(sum, slope));
        });
      }
    }
    if constexpr (Fp32Block::kTraining) __syncthreads();
  }

  int stage_ = 0;
};

}  // namespace sprintnn::cuda::streaming
