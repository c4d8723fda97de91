// The two routines of a step that touch the embeddings' tables.
#pragma once

#include "backend/cuda/kernels/embedding/look_up.cuh"
#include "backend/cuda/kernels/embedding/table_update.cuh"
#include "backend/cuda/kernels/tiled/elementwise.cuh"

namespace sprintnn::cuda::tiled {

constexpr int kComputeThreads = kComputeWarps * kLanes;

struct GatherEmbedded : TileByTile<GatherEmbedded> {
  static __forceinline__ void run(const auto& worker) {
    const bool keeps_hot_rows = worker.job().lookups.hot_floats > 0;
    if (keeps_hot_rows) copy_hot_rows(worker.job().lookups, worker.task);
    TileByTile::run(worker);
    // The next task may use the same shared memory.
    if (keeps_hot_rows) sync_warps(kComputeWarps);
  }

  static __forceinline__ auto tiles(const auto& worker, int row) {
    const TileRows rows = worker.locate(row);
    return writer(worker, row, [&worker, rows](int column) {
      return gather_embedded(worker.job(), rows, column, worker.kernel.result.width, hot());
    });
  }

 private:
  static_assert(kHotFloats * sizeof(float) <= sizeof(SharedHeader::partial_sums));
  static float* hot() { return reinterpret_cast<float*>(header().partial_sums); }

  static void copy_hot_rows(const Lookups& lookups, const Task& task) {
    for_tables_in(lookups, task.column * kTile, (task.column + task.columns) * kTile,
                  [](int, const EmbeddingTable& table) {
                    for (int i = static_cast<int>(threadIdx.x); i < table.hot_rows * table.pitch;
                         i += kComputeThreads)
                      hot()[table.hot_start + i] = table.state.weights[i];
                  });
    sync_warps(kComputeWarps);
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
