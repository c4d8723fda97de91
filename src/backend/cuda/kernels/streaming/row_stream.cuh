// What the streaming kernel does the same way in both precisions: each warp gathers 16 rows at a time, and
// takes the network's outputs for them to the caller or through the loss.
#pragma once

#include "backend/cuda/kernels/embedding/look_up.cuh"
#include "backend/cuda/kernels/streaming/arguments.hpp"
#include "backend/cuda/kernels/streaming/grid_pairs.cuh"
#include "backend/cuda/kernels/unrolled.cuh"

namespace sprintnn::cuda::streaming {

template <class Config, int L>
struct LayerTiles : Config::template Layer<L> {
  using Spec = typename Config::template Layer<L>;
  static constexpr int kIn = tiles_in(Spec::kInputs);
  static constexpr int kOut = tiles_in(Spec::kOutputs);

  /// Stores a tile of this block's part of the gradient. Input tile kIn is the biases.
  static void store_part(const Arguments& arguments, int output, int input, const Fragment& sums) {
    const Index tile = (static_cast<Index>(blockIdx.x) * kOut + output) * (kIn + 1) + input;
    sums.packed().store(arguments.parts[L] + tile * Fragment::kBytes);
  }
};

template <class Config>
class RowStream {
 public:
  explicit __forceinline__ RowStream(const Arguments& arguments)
      : arguments_(arguments),
        job_(arguments.job),
        warp_(warp()),
        first_(arguments.row_tiles[blockIdx.x]),
        end_tile_(arguments.row_tiles[blockIdx.x + 1]),
        end_(min(end_tile_ * kTile, job_.rows(arguments.step))) {}

 protected:
  using First = LayerTiles<Config, 0>;
  using Last = LayerTiles<Config, Config::kLayers - 1>;
  static constexpr int kWarps = Config::kWarpgroups * kWarpgroupWarps;
  static constexpr bool kTraining = Config::kPasses > 0;
  static constexpr int kEmbeddedTiles = tiles_in(Config::kEmbedded);
  static constexpr int kReturnedTiles = tiles_in(Config::kReturned);

  __forceinline__ void begin() {
    if constexpr (!Config::kInPairs) prefetch(locate(first_));
    if (kTraining || job_.values != nullptr) dropout_key_ = job_.values[arguments_.step].dropout_key;
  }

  /// Calls `visit(inputs)` with the warp's rows of each turn.
  __forceinline__ void for_each_turn(auto visit) {
    if constexpr (Config::kInPairs) {
      for_each_turn_of_pairs(visit);
    } else {
      for_each_turn_of_samples(visit);
    }
  }

  /// The pairs are the products' operands already. Narrow ones are loaded a turn ahead.
  __forceinline__ void for_each_turn_of_pairs(auto visit) {
    constexpr bool kAhead = First::kIn <= 2;
    const auto load = [&](int tile) {
      return PairTiles<First::kIn>::load(arguments_.pairs, (tile + warp_) * kTile, end_);
    };
    PairTiles<First::kIn> next{};
    if constexpr (kAhead) next = load(first_);
#pragma unroll 1
    for (int tile = first_; tile < end_tile_; tile += kWarps) {
      rows_ = locate(tile);
      const PairTiles<First::kIn> inputs = kAhead ? next : load(tile);
      if constexpr (kAhead) next = load(tile + kWarps);
      if constexpr (kTraining) rows_.load_labels(job_.samples);
      visit(inputs);
    }
  }

  __forceinline__ void for_each_turn_of_samples(auto visit) {
    TileRows next = locate(first_);
#pragma unroll 1
    for (int tile = first_; tile < end_tile_; tile += kWarps) {
      rows_ = next;
      Fragment inputs[First::kIn];
      unrolled<First::kIn>([&](int i) {
        inputs[i] = kEmbeddedTiles > 0 ? gather_embedded(job_, rows_, i, First::kInputs)
                                       : load_inputs(job_.samples, rows_, i, First::kInputs);
      });
      if constexpr (kTraining) rows_.load_labels(job_.samples);
      next = locate(tile + kWarps);
      prefetch(next);
      if constexpr (kEmbeddedTiles == 0)
        unrolled<First::kIn>([&](int i) { inputs[i] = scale_inputs(inputs[i], job_.samples, rows_, i); });
      visit(inputs);
    }
  }

  /// `multiply()` completes `sums`, while the targets load. In training they then become the last layer's
  /// delta.
  __forceinline__ void finish_rows(Fragment (&sums)[Last::kOut], bool counts_loss, auto multiply) {
    Fragment targets[Last::kOut];
    if constexpr (kTraining)
      unrolled<Last::kOut>(
          [&](int tile) { targets[tile] = gather_targets(job_, rows_, tile, Last::kOutputs); });
    multiply();
    if constexpr (kTraining && !Config::kHasLoss) {
      unrolled<Last::kOut>([&](int tile) { sums[tile] = targets[tile]; });
    } else if constexpr (kTraining) {
      const RowLoss<typename Config::Loss, Last::kOut> loss(
          Last::kOutputs, rows_, 1 / static_cast<float>(job_.rows(arguments_.step)),
          [&](int tile) { return sums[tile]; });
      float sum = 0;
      unrolled<Last::kOut>([&](int tile) {
        sums[tile] = loss.delta(tile, sums[tile], targets[tile], sum);
        clear_padding(sums[tile], tile, Last::kOutputs);
      });
      if (counts_loss) loss_ += sum;
    } else {
      unrolled<Last::kOut>([&](int tile) {
        activate<typename Last::Activation, false>(sums[tile], {0, 0, 0, 0}, 0, tile);
        store_outputs(job_.outputs, sums[tile], rows_.first, end_, tile, Last::kOutputs);
      });
    }
  }

  /// Leaves a tile of the inputs' gradient for the updates of the embeddings' tables, or for the caller.
  __forceinline__ void store_input_delta(const Fragment& delta, int first_row, int tile) const {
    if constexpr (kEmbeddedTiles == 0) {
      store_outputs(job_.outputs, delta, first_row, end_, tile, First::kInputs);
    } else if (first_row < end_) {
      const Index place = static_cast<Index>(first_row / kTile) * kEmbeddedTiles + tile;
      delta.packed().store(arguments_.input_deltas + place * Fragment::kBytes);
    }
  }

  void report_loss() const {
    const float loss = sum_lanes(loss_);
    // Only this warp adds to this place, so the order is fixed.
    if (lane() == 0) atomicAdd(arguments_.losses + blockIdx.x * kWarps + warp_, static_cast<double>(loss));
  }

  [[nodiscard]] int end() const { return end_; }

  const Arguments& arguments_;
  const Job& job_;
  int warp_;
  TileRows rows_;
  unsigned dropout_key_ = 0;

 private:
  [[nodiscard]] __forceinline__ TileRows locate(int tile) const {
    return TileRows::locate(job_, arguments_.step, tile + warp_, end_);
  }

  __forceinline__ void prefetch(const TileRows& rows) const {
    unrolled<First::kIn>([&](int tile) {
      if constexpr (kEmbeddedTiles > 0) {
        prefetch_embedded(job_, rows, tile, First::kInputs);
      } else {
        prefetch_inputs(job_.samples, rows, tile, First::kInputs);
      }
    });
    if constexpr (kTraining)
      unrolled<Last::kOut>(
          [&](int tile) { rows.prefetch(job_.samples, job_.samples.targets, tile, Last::kOutputs); });
  }

  int first_;
  int end_tile_;
  int end_;  ///< Rows from here on are padding, or another block's.
  float loss_ = 0;
};

}  // namespace sprintnn::cuda::streaming
