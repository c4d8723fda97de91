// The kernels without a product. They fetch nothing, so the ring only tells them when to start.
#pragma once

#include "backend/cuda/kernels/tiled/worker.cuh"

namespace sprintnn::cuda::tiled {

/// `Self::tiles(worker, row)(column)` does one tile's work.
template <class Self>
struct TileByTile {
  static void fetch(const auto& worker) { worker.ring.pass(); }

  static __forceinline__ void run(const auto& worker) {
    worker.ring.release();
    worker.for_own_tiles([&](int row) { return Self::tiles(worker, row); });
    Self::finish_reading(worker, worker.kernel.first);
    Self::finish_reading(worker, worker.kernel.second);
  }

  static void finish_reading(const auto& worker, const StoredTensor& source) {
    worker.finish_reading(source);
  }

  static auto reader(const auto& worker, const StoredTensor& tensor, int row) {
    return [&worker, &tensor, row](int column) { return worker.get(tensor, row, column); };
  }

  /// Writes `compute(column)` to the result.
  static auto writer(const auto& worker, int row, auto compute) {
    return [&worker, row, compute](int column) {
      worker.put(worker.kernel.result, row, column, compute(column));
    };
  }
};

struct GatherInputs : TileByTile<GatherInputs> {
  static __forceinline__ auto tiles(const auto& worker, int row) {
    const TileRows rows = worker.locate(row);
    const int width = worker.kernel.result.width;
    // The tiles are taken one by one, so ask for all of them first.
    for (int i = 0; i < worker.task.columns; ++i)
      prefetch_inputs(worker.job().samples, rows, worker.task.column + i, width);
    return writer(worker, row, [&worker, rows, width](int column) {
      return gather_inputs(worker.job().samples, rows, column, width);
    });
  }
};

struct GatherTargets : TileByTile<GatherTargets> {
  static __forceinline__ auto tiles(const auto& worker, int row) {
    TileRows rows = worker.locate(row);
    rows.load_labels(worker.job().samples);
    return writer(worker, row, [&worker, rows](int column) {
      return gather_targets(worker.job(), rows, column, worker.kernel.result.width);
    });
  }
};

template <class Function>
struct Combine : TileByTile<Combine<Function>> {
  static __forceinline__ auto tiles(const auto& worker, int row) {
    return Combine::writer(worker, row, [&worker, row](int column) {
      return worker.real_rows_of(combine<Function>(worker.get(worker.kernel.first, row, column),
                                                   worker.get(worker.kernel.second, row, column)),
                                 row);
    });
  }
};

template <class Activation, bool Drops>
struct Activate : TileByTile<Activate<Activation, Drops>> {
  static __forceinline__ auto tiles(const auto& worker, int row) {
    const KernelArguments& kernel = worker.kernel;
    const DropoutMask dropout(Drops ? worker.job().values[worker.step].dropout_key : 0, kernel.layer_index,
                              kernel.result.width, kernel.dropout_or_gate);
    return Activate::writer(worker, row, [&worker, &kernel, row, dropout](int column) {
      Fragment values = worker.get(kernel.first, row, column);
      const Fragment slopes = activate<Activation, Drops>(values, dropout, worker.first_row(row), column);
      if (kernel.slope.fragments != nullptr)
        worker.put(kernel.slope, row, column, worker.real_rows_of(slopes, row));
      return worker.real_rows_of(values, row);
    });
  }
};

/// `First` and `Second` are `ColumnRun`s.
template <class First, class Second>
struct CopyColumns : TileByTile<CopyColumns<First, Second>> {
  static __forceinline__ auto tiles(const auto& worker, int row) {
    return CopyColumns::writer(worker, row, [&worker, row](int column) {
      Fragment result{};
      First::copy(result, column, [&](int tile) { return worker.fragment(worker.kernel.first, row, tile); });
      Second::copy(result, column,
                   [&](int tile) { return worker.fragment(worker.kernel.second, row, tile); });
      return result;
    });
  }

  /// A task has read whole rows of its sources, which need not be as wide as its result.
  static void finish_reading(const auto& worker, const StoredTensor& source) {
    worker.finish_reading(source, worker.task.row, worker.task.rows, 0, tiles_in(source.width));
  }
};

struct Constant : TileByTile<Constant> {
  static __forceinline__ auto tiles(const auto& worker, int row) {
    return writer(worker, row, [&worker](int column) {
      return repeat_row(worker.arguments.state.weights + worker.kernel.layer.weights, column,
                        worker.kernel.result.width);
    });
  }
};

struct Normalize : TileByTile<Normalize> {
  static __forceinline__ auto tiles(const auto& worker, int row) {
    const auto input = reader(worker, worker.kernel.first, row);
    const Normalization rows(worker.kernel.first.width, input);
    return writer(worker, row, [input, rows](int column) { return rows.forward(input(column)); });
  }
};

struct NormalizeBackward : TileByTile<NormalizeBackward> {
  static __forceinline__ auto tiles(const auto& worker, int row) {
    const auto input = reader(worker, worker.kernel.first, row);
    return writer(worker, row,
                  Normalization(worker.kernel.first.width, input)
                      .backward(input, reader(worker, worker.kernel.second, row)));
  }
};

template <class Loss>
struct LossGradient : TileByTile<LossGradient<Loss>> {
  static __forceinline__ auto tiles(const auto& worker, int row) {
    TileRows rows = worker.locate(row);
    rows.load_labels(worker.job().samples);
    const auto outputs = LossGradient::reader(worker, worker.kernel.first, row);
    const RowLoss<Loss, 2> loss(worker.kernel.first.width, rows,
                                1 / static_cast<float>(worker.job().rows(worker.step)), outputs);
    return LossGradient::writer(worker, row, [&worker, row, outputs, loss](int column) {
      float sum = 0;
      const Fragment delta =
          loss.delta(column, outputs(column), worker.get(worker.kernel.second, row, column), sum);
      sum = sum_lanes(sum);
      // Only this warp adds to this place, so the order is fixed; an atomic merely saves waiting for a load.
      if (lane() == 0)
        atomicAdd(worker.arguments.losses + row * kComputeWarps + worker.warp, static_cast<double>(sum));
      return delta;
    });
  }
};

struct StoreOutputs : TileByTile<StoreOutputs> {
  static __forceinline__ auto tiles(const auto& worker, int row) {
    return [&worker, row](int column) {
      const Job& job = worker.job();
      const StoredTensor& outputs = worker.kernel.first;
      store_outputs(job.outputs + job.start(worker.step) * outputs.width, worker.get(outputs, row, column),
                    row * kTile, job.rows(worker.step), column, outputs.width);
    };
  }
};

}  // namespace sprintnn::cuda::tiled
