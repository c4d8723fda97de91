// A block's view of its current task, and of tensors in global memory.
#pragma once

#include "backend/cuda/kernels/ring.cuh"
#include "backend/cuda/kernels/tile_routines.cuh"
#include "backend/cuda/kernels/tiled/arguments.hpp"

namespace sprintnn::cuda::tiled {

inline SharedHeader& header() { return *reinterpret_cast<SharedHeader*>(shared_memory()); }

template <class Config>
struct Worker {
  using Math = typename Config::Math;
  static constexpr int kTileBytes = Math::Operand::kBytes;

  const Arguments& arguments;
  Ring<Config>& ring;
  const Task& task;
  const KernelArguments& kernel;
  int warp;
  int step;

  [[nodiscard]] static const Job& job() { return header().job; }
  [[nodiscard]] TileRows locate(int row) const { return TileRows::locate(job(), step, row, job().rows(step)); }

  [[nodiscard]] static Index by_rows(const StoredTensor& tensor, int row, int column) {
    return static_cast<Index>(row) * tiles_in(tensor.width) + column;
  }
  [[nodiscard]] Index by_columns(int row, int column) const { return static_cast<Index>(column) * arguments.row_tiles + row; }

  [[nodiscard]] static Fragment get(const StoredTensor& tensor, int row, int column) {
    return Fragment::load(in_global(tensor.fragments) + by_rows(tensor, row, column) * Fragment::kBytes);
  }

  /// From the operand form that needs no transposing.
  [[nodiscard]] Fragment get_rounded(const StoredTensor& tensor, int row, int column) const {
    return Math::unpack(Math::kUnpacksRows ? in_global(tensor.rows) + by_rows(tensor, row, column) * kTileBytes
                                           : in_global(tensor.columns) + by_columns(row, column) * kTileBytes);
  }

  static __forceinline__ void store(const StoredTensor& tensor, const auto& tile, char* form, Index index) {
    char* place = in_global(form) + index * tile.kBytes;
    if (tensor.streamed) {
      tile.stream(place);
    } else {
      tile.store(place);
    }
  }

  __forceinline__ void put(const StoredTensor& tensor, int row, int column, Fragment fragment) const {
    if ((column + 1) * kTile > tensor.width) clear_padding(fragment, column, tensor.width);
    if (tensor.rows != nullptr) store(tensor, Math::rows_of(fragment), tensor.rows, by_rows(tensor, row, column));
    if (tensor.columns != nullptr) store(tensor, Math::columns_of(fragment), tensor.columns, by_columns(row, column));
    if (tensor.fragments != nullptr) store(tensor, fragment.packed(), tensor.fragments, by_rows(tensor, row, column));
  }

  /// Drops a region that every warp has finished with from the cache, so that it is never written back.
  __noinline__ static void discard(const StoredTensor& tensor, int row_tiles, int row, int rows, int column, int columns) {
    sync_warps(kComputeWarps);
    const auto drop = [](char* form, Index index, int bytes) {
      if (form != nullptr && lane() % 8 * 128 < bytes) {
        asm volatile("discard.global.L2 [%0], 128;" ::"l"(form + index * bytes + lane() % 8 * 128) : "memory");
      }
    };
    for (int i = static_cast<int>(threadIdx.x / 8); i < rows * columns; i += kComputeWarps * kLanes / 8) {
      const Index by_row = by_rows(tensor, row + i / columns, column + i % columns);
      drop(tensor.rows, by_row, kTileBytes);
      drop(tensor.fragments, by_row, Fragment::kBytes);
      drop(tensor.columns, static_cast<Index>(column + i % columns) * row_tiles + row + i / columns, kTileBytes);
    }
  }

  void finish_reading(const StoredTensor& tensor, int row, int rows, int column, int columns) const {
    if (tensor.discarded) discard(tensor, arguments.row_tiles, row, rows, column, columns);
  }

  /// For a tensor that was read tile for tile with the result.
  void finish_reading(const StoredTensor& tensor) const { finish_reading(tensor, task.row, task.rows, task.column, task.columns); }

  /// Calls `visit(row)(column)` on the task's tiles. Spare warps share a tile of rows between them.
  template <class Visit>
  __forceinline__ void for_own_tiles(Visit visit) const {
    const int sharers = max(1, kComputeWarps / task.rows);
    if (warp / sharers >= task.rows || warp % sharers >= task.columns) return;
    auto visit_column = visit(task.row + warp / sharers);
#pragma unroll 1
    for (int column = warp % sharers; column < task.columns; column += sharers) visit_column(task.column + column);
  }

 private:
  template <class T>
  static T* in_global(T* pointer) {
    __builtin_assume(__isGlobal(pointer));
    return pointer;
  }
};

}  // namespace sprintnn::cuda::tiled
