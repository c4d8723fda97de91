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
    worker.finish_reading(worker.kernel.first);
    worker.finish_reading(worker.kernel.second);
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

template <bool Multiply>
struct Combine : TileByTile<Combine<Multiply>> {
  static __forceinline__ auto tiles(const auto& worker, int row) {
    return Combine::writer(worker, row, [&worker, row](int column) {
      return combine<Multiply>(worker.get(worker.kernel.first, row, column),
                               worker.get(worker.kernel.second, row, column));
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
