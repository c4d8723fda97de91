// The kernels that multiply. A task is a patch of up to 64 tiles, whose operands come through the ring. The
// warps form a grid, and each keeps Down × Across tiles of sums in registers until its epilogue.
#pragma once

#include "backend/cuda/kernels/tiled/worker.cuh"
#include "backend/cuda/kernels/weight_tile.cuh"

namespace sprintnn::cuda::tiled {

/// The operands of one product: `rows` panels of the left factor, then `columns` of the right. In a slot they
/// lie as they do in memory: panel after panel, or term after term where the terms are the batch's rows.
template <bool OverRows>
struct Panels {
  int rows;
  int columns;
  int depth;
  int chunk;  ///< The terms in one slot.

  template <class Config>
  Panels(const Worker<Config>& /*worker*/, int left, int right, int terms)
      : rows(left),
        columns(right),
        depth(terms),
        chunk(min(Ring<Config>::chunk(left + right, terms), kLanes / 2)) {}

  /// Where a term of a panel lies, in tiles from the start of the slot.
  [[nodiscard]] int place(int panel, int term) const {
    return OverRows ? term * (rows + columns) + panel : panel * chunk + term;
  }
};

template <class Grid, bool OverRows = false>
class Sums {
 public:
  /// Also calls `also(slot, terms)` on each chunk.
  template <class Config>
  __forceinline__ Sums(const Worker<Config>& worker, const Panels<OverRows>& panels, auto also)
      : warp_(worker.warp), panels_(panels) {
    constexpr int kTileBytes = Worker<Config>::kTileBytes;
    // A warp with few tiles has little to do while it waits for a load, and registers to spare.
    constexpr int kUnroll = Config::Math::kUnroll <= 2 ? 1 : Grid::kDown * Grid::kAcross <= 2 ? 8 : 2;
#pragma unroll 1
    for (int done = 0; done < panels.depth; done += panels.chunk) {
      const char* slot = worker.ring.acquire();
      const int terms = min(panels.chunk, panels.depth - done);
      // A warp at the patch's edge repeats its last panel, and ignores those sums.
      const char* left[Grid::kDown];
      const char* right[Grid::kAcross];
#pragma unroll
      for (int m = 0; m < Grid::kDown; ++m)
        left[m] = slot + panels.place(min(Grid::row(warp_, m), panels.rows - 1), 0) * kTileBytes;
#pragma unroll
      for (int n = 0; n < Grid::kAcross; ++n) {
        right[n] = slot + panels.place(panels.rows + min(Grid::column(warp_, n), panels.columns - 1), 0) *
                              kTileBytes;
      }
      if (has(0, 0)) {
#pragma unroll kUnroll
        for (int k = 0; k < terms; ++k)
          Config::Math::template multiply_add<OverRows>(sums_, left, right, panels.place(0, k) * kTileBytes);
      }
      also(slot, terms);
      worker.ring.release();
    }
  }

  __forceinline__ Sums(const auto& worker, const Panels<OverRows>& panels)
      : Sums(worker, panels, [](const char*, int) {}) {}

  /// Calls `visit(row, column, sums)` on each of the warp's tiles, counted from the patch's corner.
  __forceinline__ void for_each(auto visit) {
#pragma unroll
    for (int m = 0; m < Grid::kDown; ++m) {
#pragma unroll
      for (int n = 0; n < Grid::kAcross; ++n) {
        if (has(m, n)) visit(Grid::row(warp_, m), Grid::column(warp_, n), sums_[m][n]);
      }
    }
  }

  /// As `for_each`, with no branch between the tiles, so that loads in `change` overlap. Those at the edge
  /// repeat.
  __forceinline__ void change_each(auto change) {
#pragma unroll
    for (int m = 0; m < Grid::kDown; ++m) {
#pragma unroll
      for (int n = 0; n < Grid::kAcross; ++n) {
        sums_[m][n] = change(min(Grid::row(warp_, m), panels_.rows - 1),
                             min(Grid::column(warp_, n), panels_.columns - 1), sums_[m][n]);
      }
    }
  }

 private:
  [[nodiscard]] bool has(int m, int n) const {
    return Grid::row(warp_, m) < panels_.rows && Grid::column(warp_, n) < panels_.columns;
  }

  int warp_;
  Panels<OverRows> panels_;
  Fragment sums_[Grid::kDown][Grid::kAcross]{};
};

/// A product of rows with packed weights, whose panels start at tile `first` and are `pitch` tiles apart.
struct RowProduct {
  static Panels<false> panels(const auto& worker) {
    return {worker, worker.task.rows, worker.task.columns, tiles_in(worker.kernel.first.width)};
  }

  static void fetch_weights(const auto& worker, Index first, Index pitch) {
    const Panels<false> shape = panels(worker);
    const Index weights = first + (worker.task.column + lane() - shape.rows) * pitch;
    worker.ring.fetch(lane() < shape.rows ? worker.operand(worker.kernel.first, worker.task.row + lane(), 0)
                                          : worker.arguments.packed_weights + weights * worker.kTileBytes,
                      shape.rows + shape.columns, shape.depth, shape.chunk);
  }

  static void finish_input(const auto& worker) {
    worker.finish_reading(worker.kernel.first, worker.task.row, worker.task.rows, 0,
                          tiles_in(worker.kernel.first.width));
  }
};

template <class Grid, class Activation, bool Drops>
struct Dense : RowProduct {
  static void fetch(const auto& worker) {
    fetch_weights(worker, worker.kernel.layer.forward_tiles, tiles_in(worker.kernel.layer.inputs) + 1);
  }

  static __forceinline__ void run(const auto& worker) {
    const KernelArguments& kernel = worker.kernel;
    const Task& task = worker.task;
    const DropoutMask dropout(Drops ? worker.job().values[worker.step].dropout_key : 0, kernel.layer_index,
                              kernel.layer.outputs, kernel.dropout_or_gate);
    Fragment biases[Grid::kAcross];
#pragma unroll
    for (int n = 0; n < Grid::kAcross; ++n) {
      const WeightTile tile{kernel.layer, task.column + min(Grid::column(worker.warp, n), task.columns - 1),
                            tiles_in(kernel.layer.inputs)};
      const char* place =
          worker.arguments.packed_weights + (kernel.layer.forward_tiles + tile.index()) * worker.kTileBytes;
      biases[n] = spread_row(reinterpret_cast<const float*>(place), 0);
    }
    Sums<Grid> sums(worker, panels(worker));
    sums.for_each([&](int row, int column, const Fragment& sum) {
      Fragment values = combine<formula::Add>(sum, biases[column - Grid::column(worker.warp, 0)]);
      const Fragment slopes = activate<Activation, Drops>(values, dropout, worker.first_row(task.row + row),
                                                          task.column + column);
      worker.put(kernel.result, task.row + row, task.column + column, values);
      if (kernel.slope.fragments != nullptr)
        worker.put(kernel.slope, task.row + row, task.column + column, slopes);
    });
    finish_input(worker);
  }
};

enum class Slope { none, stored, recomputed };

template <class Grid, Slope kSlope>
struct DenseBackward : RowProduct {
  static void fetch(const auto& worker) {
    fetch_weights(worker, worker.kernel.layer.backward_tiles, tiles_in(worker.kernel.layer.outputs));
  }

  template <class Config>
  static __forceinline__ void run(const Worker<Config>& worker) {
    prefetch_slopes(worker);
    const KernelArguments& kernel = worker.kernel;
    const Task& task = worker.task;
    Sums<Grid> sums(worker, panels(worker));
    sums.change_each([&](int row, int column, const Fragment& sum) {
      if constexpr (kSlope == Slope::stored) {
        return combine<formula::Multiply>(sum,
                                          worker.get(kernel.second, task.row + row, task.column + column));
      } else if constexpr (kSlope == Slope::recomputed) {
        const Fragment outputs =
            Config::Math::load(worker.operand(kernel.second, task.row + row, task.column + column));
        return changed(
            sum, [&](float value, int i) { return outputs[i] > 0 ? kernel.dropout_or_gate * value : 0; });
      } else {
        return sum;
      }
    });
    sums.for_each([&](int row, int column, const Fragment& sum) {
      worker.put(kernel.result, task.row + row, task.column + column, sum);
    });
    finish_input(worker);
    worker.finish_reading(kernel.second);
  }

 private:
  /// The slopes date from the forward pass and may have left the cache, for which the epilogue should not
  /// wait.
  static void prefetch_slopes(const auto& worker) {
    const Task& task = worker.task;
    const int bytes = task.columns * (kSlope == Slope::stored ? Fragment::kBytes : worker.kTileBytes);
    for (int row = worker.warp; kSlope != Slope::none && row < task.rows; row += kComputeWarps) {
      const char* start = (kSlope == Slope::stored ? worker.fragment : worker.operand)(
          worker.kernel.second, task.row + row, task.column);
      for (int offset = 128 * lane(); offset < bytes; offset += 128 * kLanes) prefetch_to_l2(start + offset);
    }
  }
};

/// Sums a patch of a layer's gradient over the task's rows, and gives each tile to `Consumer::take`. The
/// biases ride along with the last patch of inputs, as plain sums of the deltas.
template <class Grid, class Consumer>
struct Gradient {
  static Panels<true> panels(const auto& worker) {
    const Task& task = worker.task;
    return {worker, task.rows, min(task.columns, tiles_in(worker.kernel.layer.inputs) - task.column),
            task.depths};
  }

  /// For each tile of rows, an even lane copies the deltas and an odd one the inputs.
  static void fetch(const auto& worker) {
    const Task& task = worker.task;
    const Panels<true> shape = panels(worker);
    const bool deltas = lane() % 2 == 0;
#pragma unroll 1
    for (int done = 0; done < shape.depth; done += shape.chunk) {
      const int terms = min(shape.chunk, shape.depth - done);
      const char* source = worker.operand(deltas ? worker.kernel.second : worker.kernel.first,
                                          task.depth + done + lane() / 2, deltas ? task.row : task.column);
      worker.ring.fetch_slot({source, shape.place(deltas ? 0 : shape.rows, lane() / 2) * worker.kTileBytes,
                              (deltas ? shape.rows : shape.columns) * worker.kTileBytes},
                             2 * terms);
    }
  }

  template <class Config>
  static __forceinline__ void run(const Worker<Config>& worker) {
    using Math = typename Config::Math;
    const Task& task = worker.task;
    const Panels<true> shape = panels(worker);
    const bool sums_biases = shape.columns < task.columns && worker.warp < task.rows;
    Fragment deltas{};
    Sums<Grid, true> sums(worker, shape, [&](const char* slot, int terms) {
      for (int k = 0; sums_biases && k < terms; ++k)
        deltas =
            combine<formula::Add>(deltas, Math::load(slot + shape.place(worker.warp, k) * worker.kTileBytes));
    });
    sums.for_each([&](int row, int column, const Fragment& sum) {
      Consumer::take(worker, task.row + row, task.column + column, sum);
    });
    if (sums_biases)
      Consumer::take(worker, task.row + worker.warp, task.column + shape.columns, column_sums(deltas));
    worker.finish_reading(worker.kernel.first, task.depth, task.depths, task.column, shape.columns);
    worker.finish_reading(worker.kernel.second, task.depth, task.depths, task.row, task.rows);
  }
};

inline char* part_place(const StoredTensor& parts, const WeightTile& tile, int part) {
  const Index tiles = static_cast<Index>(tiles_in(tile.layer.outputs)) * (tiles_in(tile.layer.inputs) + 1);
  return parts.fragments + (part * tiles + tile.index()) * Fragment::kBytes;
}

struct KeepPart {
  static void take(const auto& worker, int output, int input, const Fragment& sum) {
    sum.packed().store(
        part_place(worker.kernel.result, {worker.kernel.layer, output, input}, worker.task.part));
  }
};

template <class Optimizer>
struct Advance {
  template <class Config>
  static __forceinline__ void take(const Worker<Config>& worker, int output, int input,
                                   const Fragment& gradient) {
    advance<typename Config::Math>(worker.arguments, worker.kernel.layer, output, input, worker.step,
                                   gradient);
  }

  template <class Math>
  __noinline__ static void advance(const Arguments& arguments, const LayerLayout& shared_layer, int output,
                                   int input, int step, Fragment gradient) {
    const LayerLayout layer = shared_layer;
    const WeightTile tile{layer, output, input};
    const StepValues values = tile.own(header().job.values[step]);
    TileState state = TileState::load(tile, arguments.state);
    state.advance<Optimizer>(gradient, values);
    tile.publish<Math>(state.weights, arguments.packed_weights);
    state.store(tile, arguments.state);
  }
};

/// Many parts are shared between the warps, and their sums then added in the warps' order.
template <class Optimizer>
struct Apply {
  static void fetch(const auto& worker) { worker.ring.pass(); }

  static __forceinline__ void run(const auto& worker) {
    worker.ring.release();
    const Task& task = worker.task;
    const int sharers = worker.kernel.parts >= 2 * kComputeWarps ? kComputeWarps : 1;
#pragma unroll 1
    for (int i = worker.warp / sharers; i < task.rows * task.columns; i += kComputeWarps / sharers) {
      const WeightTile tile{worker.kernel.layer, task.row + i / task.columns, task.column + i % task.columns};
      Fragment sum{};
#pragma unroll 8
      for (int part = worker.warp % sharers; part < worker.kernel.parts; part += sharers) {
        sum = combine<formula::Add>(sum, Fragment::load(part_place(worker.kernel.first, tile, part)));
      }
      if (sharers > 1 && !meet(sum, worker.warp, i % kComputeWarps)) continue;
      Advance<Optimizer>::take(worker, tile.output, tile.input, sum);
    }
  }

 private:
  /// Returns whether this warp is the `taker`, which then has the total.
  static bool meet(Fragment& sum, int warp, int taker) {
    const auto place = [](int index) { return reinterpret_cast<char*>(header().partial_sums[index]); };
    sum.packed().store(place(warp));
    sync_warps(kComputeWarps);
    sum = {};
    for (int other = 0; warp == taker && other < kComputeWarps; ++other)
      sum = combine<formula::Add>(sum, Fragment::load(place(other)));
    // The next tile reuses the places.
    sync_warps(kComputeWarps);
    return warp == taker;
  }
};

}  // namespace sprintnn::cuda::tiled
