// The two routines of a step that touch the embeddings' tables.
#pragma once

#include "backend/cuda/kernels/embedding/look_up.cuh"
#include "backend/cuda/kernels/embedding/table_update.cuh"
#include "backend/cuda/kernels/tiled/elementwise.cuh"

namespace sprintnn::cuda::tiled {

struct GatherEmbedded : TileByTile<GatherEmbedded> {
  static __forceinline__ auto tiles(const auto& worker, int row) {
    const TileRows rows = worker.locate(row);
    return writer(worker, row, [&worker, rows](int column) {
      return gather_embedded(worker.job(), rows, column, worker.kernel.result.width);
    });
  }
};

template <class Optimizer>
struct UpdateEmbedding {
  static_assert(kTableWarps == kComputeWarps && kTableScratchBytes <= sizeof(SharedHeader::partial_sums));

  static void fetch(const auto& worker) { worker.ring.pass(); }

  static __forceinline__ void run(const auto& worker) {
    worker.ring.release();
    const Task& task = worker.task;
    const KernelArguments& kernel = worker.kernel;
    TableUpdate<Optimizer>(worker.job(), worker.step, kernel.layer_index, kernel.first.fragments,
                           tiles_in(kernel.first.width), reinterpret_cast<char*>(header().partial_sums))
        .run(task.depth * kTile, (task.depth + task.depths) * kTile);
  }
};

}  // namespace sprintnn::cuda::tiled
