// A team of blocks taking one tile of rows through the network: where the rows come from, which warp
// computes which columns, and how a finished tile reaches those who read it.
//
// A tensor is described by a generated struct with these constants:
//   kColumns;
//   kOperands: where it is in shared memory as a product's operand, or negative;
//   kFragments: the same for its float32 form;
//   kBits: the same for a ReLU's slopes, of which each lane has a byte for each tile;
//   kForTables: it is the inputs' gradient, and goes to global memory for the embeddings' updates;
//   kWhole: a reader of the fragments needs every column, not just the tiles that the same warp wrote;
//   kBarrier: counts the bytes that the team exchanges, or negative if it exchanges none;
//   kPanel, kOddShift: where it is published for the owners of the weights, or negative.
#pragma once

#include "backend/cuda/kernels/resident/arguments.hpp"
#include "backend/cuda/kernels/ring.cuh"
#include "backend/cuda/kernels/tile_routines.cuh"

namespace sprintnn::cuda::resident {

/// The tiles of a tensor's columns that one block computes. A team divides them if there are enough to go
/// round; otherwise every member computes them all, which is quicker than an exchange.
template <class Config, class Tensor>
struct Share {
  static constexpr int kTiles = tiles_in(Tensor::kColumns);
  static constexpr int kWays = kTiles >= Config::kTeam ? Config::kTeam : 1;
  static constexpr int kMost = ceil_div(kTiles, kWays);
  /// The warps take this many tiles at a time. Even rounds keep the ring's slots full.
  static constexpr int kRound = ceil_div(kMost, ceil_div(kMost, Config::kWarps));

  static bool takes_part(int warp) { return kMost == kRound || warp < kRound; }
  static int rank() { return static_cast<int>(blockIdx.x % kWays); }
  static int count() { return kTiles % kWays == 0 ? kMost : ceil_div(kTiles - rank(), kWays); }
  static int tile(int index) { return rank() + kWays * index; }
  /// Whether this block publishes its tiles and counts their loss. Where all compute the same tiles, the
  /// first does.
  static bool reports() { return kWays > 1 || blockIdx.x % Config::kTeam == 0; }
};

template <class Config>
struct RowTeam {
  using Math = typename Config::Math;

  const Arguments& arguments;
  Ring<Config>& ring;
  int warp;
  int step = 0;
  int row_tile = 0;
  unsigned parity = 0;  ///< Of the tiles of rows taken so far.
  TileRows rows{};
  unsigned dropout_key = 0;
  float per_row = 0;  ///< One over the batch's real rows.
  double loss = 0;

  /// Looks up a tile's rows. Called well before they are gathered, so that the misses cost nothing.
  void locate(int next_step, int next_row_tile) {
    step = next_step;
    row_tile = next_row_tile;
    rows = TileRows::locate(arguments.job, step, row_tile, arguments.job.rows(step));
    if (Config::kTraining || arguments.job.values != nullptr)
      dropout_key = arguments.job.values[step].dropout_key;
    if constexpr (Config::kTraining) per_row = 1 / static_cast<float>(arguments.job.rows(step));
    rows.load_labels(arguments.job.samples);
  }

  [[nodiscard]] __forceinline__ Fragment real_rows_of(const Fragment& tile) const {
    return without_padding_rows(tile, rows.first, arguments.job.rows(step));
  }

  /// Calls `visit(tile)` for this warp's tiles of the block's share.
  template <class Tensor, class Visit>
  __forceinline__ void for_own_tiles(Visit visit) const {
    using Mine = Share<Config, Tensor>;
    if constexpr (Mine::kMost <= Config::kWarps) {
      if (warp < Mine::count()) visit(Mine::tile(warp));
    } else if (Mine::takes_part(warp)) {
#pragma unroll 1
      for (int index = warp; index < Mine::count(); index += Mine::kRound) visit(Mine::tile(index));
    }
  }

  template <class Tensor>
  static char* operand(int tile) {
    return shared_memory() + Tensor::kOperands + tile * Math::Operand::kBytes;
  }

  /// Loads a tile, which must be one of the warp's own unless the tensor is `kWhole`.
  template <class Tensor>
  static Fragment get(int tile) {
    return Fragment::load(fragment_place<Tensor>(tile));
  }

  template <class Tensor>
  static unsigned char& slope_bits(int tile) {
    return reinterpret_cast<unsigned char*>(shared_memory() + Tensor::kBits)[tile * kLanes + lane()];
  }

  /// Hands over one of the warp's tiles.
  template <class Tensor>
  __forceinline__ void put(int tile, Fragment fragment) const {
    using Mine = Share<Config, Tensor>;
    clear_padding(fragment, tile, Tensor::kColumns);
    if constexpr (Tensor::kOperands >= 0) share<Tensor>(Math::rows_of(fragment), operand<Tensor>(tile));
    if constexpr (Tensor::kWhole) {
      share<Tensor>(fragment.packed(), fragment_place<Tensor>(tile));
    } else if constexpr (Tensor::kFragments >= 0) {
      fragment.packed().store(fragment_place<Tensor>(tile));
    }
    if constexpr (Tensor::kBits >= 0) {
      unsigned bits = 0;
      for_each_value([&](unsigned i) { bits |= fragment[i] > 0 ? 1U << i : 0; });
      slope_bits<Tensor>(tile) = static_cast<unsigned char>(bits);
    }
    if constexpr (Tensor::kForTables) {
      const Index place = static_cast<Index>(row_tile) * Mine::kTiles + tile;
      if (Mine::reports()) fragment.packed().store(arguments.input_deltas + place * Fragment::kBytes);
    }
    if constexpr (Tensor::kPanel >= 0) {
      const Index panel = Tensor::kPanel + step % 2 * Tensor::kOddShift + tile;
      char* place = arguments.published + (panel * arguments.row_tiles + row_tile) * Math::Operand::kBytes;
      if (Mine::reports()) Math::columns_of(fragment).store(place);
    }
  }

  /// Every computing warp calls this once before any reads the tiles of other warps.
  template <class Tensor>
  void await() const {
    if constexpr (Tensor::kBarrier >= 0) {
      constexpr int kTileBytes =
          (Tensor::kOperands >= 0 ? Math::Operand::kBytes : 0) + (Tensor::kWhole ? Fragment::kBytes : 0);
      if (threadIdx.x == 0) barrier<Tensor>().arrive_expecting(tiles_in(Tensor::kColumns) * kTileBytes);
      barrier<Tensor>().await_cluster(parity);
    } else {
      sync_warps(Config::kWarps);
    }
  }

  template <class Tensor>
  static char* fragment_place(int tile) {
    return shared_memory() + Tensor::kFragments +
           (Tensor::kWhole ? tile : tile / Share<Config, Tensor>::kWays) * Fragment::kBytes;
  }

 private:
  template <class Tensor>
  static Barrier barrier() {
    return Barrier::at(2 * Config::kSlots + Tensor::kBarrier);
  }

  template <class Tensor, class Tile>
  static void share(const Tile& tile, char* place) {
    if constexpr (Tensor::kBarrier >= 0) {
#pragma unroll
      for (int rank = 0; rank < Config::kTeam; ++rank) tile.send(place, barrier<Tensor>(), rank);
    } else {
      tile.store(place);
    }
  }
};

}  // namespace sprintnn::cuda::resident
