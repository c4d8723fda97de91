// A team of blocks carrying one tile of rows through the network: where the rows come from, which warp
// computes which columns, and how a finished tile reaches those who read it.
//
// A tensor is described by a generated struct with these constants:
//   kColumns;
//   kOperand: it feeds a product, and is kept in the product's precision;
//   kWhole: its reader needs every column, not just the tiles that the same warp wrote;
//   kOffset: its place in shared memory, or negative if the team never reads it;
//   kBarrier: counts the bytes that the team exchanges, or negative if it exchanges none;
//   kStrip, kOddShift: where it is published for the owners of the weights, or negative.
#pragma once

#include "backend/cuda/kernels/fragment.cuh"
#include "backend/cuda/kernels/ring.cuh"

namespace sprintnn::cuda {

/// The tiles of a tensor's columns that one block computes. A team divides them if there are enough to go
/// round; otherwise every member computes them all, which is quicker than an exchange.
template <class Config, class Tensor>
struct Share {
  static constexpr int kTiles = tiles_in(Tensor::kColumns);
  static constexpr int kWays = kTiles >= Config::kTeam ? Config::kTeam : 1;
  static constexpr int kMost = ceil_div(kTiles, kWays);

  static int rank() { return static_cast<int>(blockIdx.x % kWays); }
  static int count() { return kTiles % kWays == 0 ? kMost : ceil_div(kTiles - rank(), kWays); }
  static int tile(int index) { return rank() + kWays * index; }
  /// Whether this block speaks for the team about its tiles.
  static bool reports() { return kWays > 1 || blockIdx.x % Config::kTeam == 0; }
};

/// One of the two rows that a lane holds.
struct SourceRow {
  Index index;  ///< In the data; negative for padding.
  int label;
  float weight;
};

template <class Config>
struct Carrier {
  using Math = typename Config::Math;

  const ResidentArguments& arguments;
  Ring<Config>& ring;
  int warp;
  int step = 0;
  int row_tile = 0;
  unsigned parity = 0;  ///< Of the tiles carried so far.
  SourceRow rows[2]{};
  unsigned dropout_key = 0;
  float per_row = 0;  ///< One over the batch's real rows.
  double loss = 0;

  /// Looks up a tile's rows. Called well before they are gathered, so that the misses cost nothing.
  void locate(int next_step, int next_row_tile) {
    step = next_step;
    row_tile = next_row_tile;
    const DeviceSamples& samples = arguments.samples;
    const Index start = static_cast<Index>(step) * arguments.batch;
    const Index real = Config::kTraining
                           ? min(static_cast<Index>(arguments.batch), arguments.list.count - start)
                           : arguments.list.count;
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const Index row = batch_row(2 * half);
      rows[half] = {row < real ? arguments.list[start + row] : -1, 0, 0};
    }
    if constexpr (Config::kTraining) {
      dropout_key = arguments.values[step].dropout_key;
      per_row = 1 / static_cast<float>(real);
#pragma unroll
      for (SourceRow& row : rows) {
        if (row.index < 0) continue;
        if (samples.classes != nullptr) row.label = __ldg(samples.classes + row.index);
        row.weight = samples.weights != nullptr ? __ldg(samples.weights + row.index) : 1;
      }
    }
  }

  [[nodiscard]] Index batch_row(int value) const {
    return static_cast<Index>(row_tile) * kTile + Fragment::row(value);
  }

  /// Calls `visit(index)` for this warp's tiles of the block's share.
  template <class Tensor, class Visit>
  __forceinline__ void for_own_tiles(Visit visit) const {
    using Mine = Share<Config, Tensor>;
    if constexpr (Mine::kMost <= Config::kWarps) {
      if (warp < Mine::count()) visit(warp);
    } else {
#pragma unroll 1
      for (int index = warp; index < Mine::count(); index += Config::kWarps) visit(index);
    }
  }

  template <class Tensor>
  static constexpr int kTileBytes = Tensor::kOperand ? Math::Operand::kBytes : Fragment::kBytes;

  /// A whole tensor is indexed by tile, any other by its index in the block's share.
  template <class Tensor>
  static char* address(int index) {
    return shared_memory() + Tensor::kOffset + index * kTileBytes<Tensor>;
  }

  /// Hands over the `index`th tile of the block's share, with its padding columns zeroed.
  template <class Tensor>
  __forceinline__ void put(int index, Fragment fragment) const {
    using Mine = Share<Config, Tensor>;
    const int tile = Mine::tile(index);
    if constexpr (Tensor::kColumns % kTile != 0) {
      for_each_value([&](int i) {
        if (tile * kTile + Fragment::column(i) >= Tensor::kColumns) fragment[i] = 0;
      });
    }
    if constexpr (Tensor::kOffset >= 0) {
      char* place = address<Tensor>(Tensor::kWhole ? tile : index);
      if constexpr (Tensor::kOperand) {
        keep<Tensor>(Math::rows_of(fragment), place);
      } else {
        keep<Tensor>(fragment.packed(), place);
      }
    }
    if constexpr (Tensor::kStrip >= 0) {
      const Index strip = Tensor::kStrip + step % 2 * Tensor::kOddShift + tile;
      char* place = arguments.published + (strip * arguments.row_tiles + row_tile) * Math::Operand::kBytes;
      if (Mine::reports()) Math::columns_of(fragment).store(place);
    }
  }

  /// Every computing warp calls this once before any reads a whole tensor.
  template <class Tensor>
  void await() const {
    if constexpr (Tensor::kBarrier >= 0) {
      if (threadIdx.x == 0)
        barrier<Tensor>().arrive_expecting(tiles_in(Tensor::kColumns) * kTileBytes<Tensor>);
      barrier<Tensor>().await(parity);
    } else {
      sync_warps(Config::kWarps);
    }
  }

 private:
  template <class Tensor>
  static Barrier barrier() {
    return Barrier::at(Ring<Config>::kBarriers + Tensor::kBarrier);
  }

  template <class Tensor, class Tile>
  static void keep(const Tile& tile, char* place) {
    if constexpr (Tensor::kBarrier >= 0) {
#pragma unroll
      for (int rank = 0; rank < Config::kTeam; ++rank) tile.send(place, barrier<Tensor>(), rank);
    } else {
      tile.store(place);
    }
  }
};

}  // namespace sprintnn::cuda
