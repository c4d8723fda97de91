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
  [[nodiscard]] TileRows locate(int row) const {
    return TileRows::locate(job(), step, arguments.first_row_tile + row, job().rows(step));
  }

  /// Where a tile of this rank's rows starts in the batch.
  [[nodiscard]] int first_row(int row) const { return (arguments.first_row_tile + row) * kTile; }
  [[nodiscard]] __forceinline__ Fragment real_rows_of(const Fragment& tile, int row) const {
    return without_padding_rows(tile, first_row(row), job().rows(step));
  }

  [[nodiscard]] static Index index_of(const StoredTensor& tensor, int row, int column) {
    return static_cast<Index>(row) * tiles_in(tensor.width) + column;
  }
  [[nodiscard]] static char* operand(const StoredTensor& tensor, int row, int column) {
    return in_global(tensor.operands) + index_of(tensor, row, column) * kTileBytes;
  }
  [[nodiscard]] static char* fragment(const StoredTensor& tensor, int row, int column) {
    return in_global(tensor.fragments) + index_of(tensor, row, column) * Fragment::kBytes;
  }

  [[nodiscard]] static Fragment get(const StoredTensor& tensor, int row, int column) {
    return Fragment::load(fragment(tensor, row, column));
  }

  static __forceinline__ void put(const StoredTensor& tensor, int row, int column, Fragment values) {
    if ((column + 1) * kTile > tensor.width) clear_padding(values, column, tensor.width);
    const auto write = [&](auto* place, auto value) {
      if (tensor.streamed) {
        __stcs(place, value);
      } else {
        *place = value;
      }
    };
    if (tensor.operands != nullptr) Math::store(values, operand(tensor, row, column), write);
    if (tensor.fragments != nullptr) values.packed().store(fragment(tensor, row, column), write);
  }

  /// Drops a region that every warp has finished with from the cache, so that it is never written back.
  __noinline__ static void discard(const StoredTensor& tensor, int row, int rows, int column, int columns) {
    sync_warps(kComputeWarps);
    const auto drop = [&](const char* start, int tile_bytes) {
      for (int offset = 128 * lane(); offset < columns * tile_bytes; offset += 128 * kLanes) {
        asm volatile("discard.global.L2 [%0], 128;" ::"l"(start + offset) : "memory");
      }
    };
    for (int i = row + static_cast<int>(threadIdx.x / kLanes); i < row + rows; i += kComputeWarps) {
      if (tensor.operands != nullptr) drop(operand(tensor, i, column), kTileBytes);
      if (tensor.fragments != nullptr) drop(fragment(tensor, i, column), Fragment::kBytes);
    }
  }

  static void finish_reading(const StoredTensor& tensor, int row, int rows, int column, int columns) {
    if (tensor.discarded) discard(tensor, row, rows, column, columns);
  }

  /// The same, for a tensor of which the task has read just the tiles that its result has.
  void finish_reading(const StoredTensor& tensor) const {
    finish_reading(tensor, task.row, task.rows, task.column, task.columns);
  }

  /// Calls `visit(row)(column)` on the task's tiles. Spare warps share a tile of rows between them.
  template <class Visit>
  __forceinline__ void for_own_tiles(Visit visit) const {
    const int sharers = max(1, kComputeWarps / task.rows);
    if (warp % sharers >= task.columns) return;
#pragma unroll 1
    for (int row = warp / sharers; row < task.rows; row += kComputeWarps) {
      auto visit_column = visit(task.row + row);
#pragma unroll 1
      for (int column = warp % sharers; column < task.columns; column += sharers)
        visit_column(task.column + column);
    }
  }

 private:
  template <class T>
  static T* in_global(T* pointer) {
    __builtin_assume(__isGlobal(pointer));
    return pointer;
  }
};

}  // namespace sprintnn::cuda::tiled
