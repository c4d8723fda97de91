// The owner of a weight tile sums its gradient over the batch, always in the same order, applies the
// optimiser and publishes the new weights in the form that the products read. The gradient never leaves
// registers, and the optimiser's state stays in shared memory for the whole launch if it fits.
#pragma once

#include "backend/cuda/kernels/embedding/table_update.cuh"
#include "backend/cuda/kernels/resident/arguments.hpp"
#include "backend/cuda/kernels/ring.cuh"
#include "backend/cuda/kernels/weight_tile.cuh"

namespace sprintnn::cuda::resident {

template <class Config>
struct Owner {
  using Math = typename Config::Math;
  static constexpr int kTileBytes = Math::Operand::kBytes;
  static constexpr bool kStateOnChip = Config::kStateOffset >= 0;

  const Arguments& arguments;
  Ring<Config>& ring;
  WorkerTasks tasks;
  int warp;

  /// For the fetching warp: each patch's panels of deltas, then of inputs, once the rows have published them.
  void fetch(int step) const {
    const auto await_rows = [&] {
      await_counter(&arguments.counters->rows, (step + 1) * arguments.row_blocks);
    };
    if (has_spans()) {
      await_rows();
      ring.pass();
    }
#pragma unroll 1
    for (int index = 0; index < tasks.patches; ++index) {
      const Patch patch = arguments.patches[tasks.first_patch + index];
      const int input = patch.first_input + lane() - patch.outputs;
      const Index panel = lane() < patch.outputs ? patch.delta_panel + patch.first_output + lane()
                          : input < tiles_in(patch.layer.inputs)
                              ? patch.input_panel + step % 2 * patch.odd_shift + input
                              : kOnesPanel;
      const int each = chunk(patch);
      if (index == 0 && !has_spans()) await_rows();
      ring.fetch(arguments.published + panel * arguments.row_tiles * kTileBytes, patch.outputs + patch.inputs,
                 arguments.row_tiles, each);
    }
  }

  void update(int step) const {
    if (has_spans()) update_tables(step);
#pragma unroll 1
    for (int index = 0; index < tasks.patches; ++index) {
      const Patch patch = arguments.patches[tasks.first_patch + index];
      if (!has_tile(patch)) {
        ring.skip(ceil_div(arguments.row_tiles, chunk(patch)));
        continue;
      }
      const WeightTile tile = own_tile(patch);
      const StepValues values = tile.own(arguments.job.values[step]);
      const Fragment gradient = sum_gradient(patch);
      TileState state = kStateOnChip ? TileState::load(place(index)) : TileState::load(tile, arguments.state);
      state.advance<typename Config::Optimizer>(gradient, values);
      tile.publish<Math>(state.weights, arguments.packed_weights);
      if constexpr (kStateOnChip) {
        state.store(place(index));
      } else {
        state.store(tile, arguments.state);
      }
    }
  }

  void bring_state() const {
    for_tiles_on_chip(
        [&](const WeightTile& tile, char* at) { TileState::load(tile, arguments.state).store(at); });
  }

  void return_state() const {
    for_tiles_on_chip(
        [&](const WeightTile& tile, char* at) { TileState::load(at).store(tile, arguments.state); });
  }

 private:
  [[nodiscard]] bool has_spans() const { return Config::kInputDeltaTiles > 0 && tasks.spans > 0; }

  __forceinline__ void update_tables(int step) const {
    ring.skip(1);
#pragma unroll 1
    for (int index = 0; index < tasks.spans && warp < kTableWarps; ++index) {
      const UseSpan span = arguments.spans[tasks.first_span + index];
      const TableUpdate<typename Config::Optimizer> update(arguments.job, step, span.table,
                                                           arguments.input_deltas, Config::kInputDeltaTiles,
                                                           shared_memory() + Config::kScratchOffset);
      update.run(span.first, span.end);
    }
  }

  [[nodiscard]] bool has_tile(const Patch& patch) const { return warp < patch.outputs * patch.inputs; }

  [[nodiscard]] WeightTile own_tile(const Patch& patch) const {
    return {patch.layer, patch.first_output + warp / patch.inputs, patch.first_input + warp % patch.inputs};
  }

  [[nodiscard]] int chunk(const Patch& patch) const {
    return Ring<Config>::chunk(patch.outputs + patch.inputs, arguments.row_tiles);
  }

  [[nodiscard]] char* place(int index) const {
    return shared_memory() + Config::kStateOffset + (index * Config::kPatchTiles + warp) * TileState::kBytes;
  }

  template <class Visit>
  void for_tiles_on_chip(Visit visit) const {
#pragma unroll 1
    for (int index = 0; kStateOnChip && index < tasks.patches; ++index) {
      const Patch patch = arguments.patches[tasks.first_patch + index];
      if (has_tile(patch)) visit(own_tile(patch), place(index));
    }
  }

  [[nodiscard]] __forceinline__ Fragment sum_gradient(const Patch& patch) const {
    const int each = chunk(patch);
    const int deltas = warp / patch.inputs * each * kTileBytes;
    const int inputs = (patch.outputs + warp % patch.inputs) * each * kTileBytes;
    constexpr int kUnroll = Math::kUnroll > 4 ? 4 : Math::kUnroll;
    typename Math::Sum sum;
#pragma unroll 1
    for (int done = 0; done < arguments.row_tiles; done += each) {
      const char* slot = ring.acquire();
      const int terms = min(each, arguments.row_tiles - done);
#pragma unroll kUnroll
      for (int k = 0; k < terms; ++k) sum.add(slot + deltas + k * kTileBytes, slot + inputs + k * kTileBytes);
      ring.release();
    }
    return sum.finish();
  }
};

}  // namespace sprintnn::cuda::resident
