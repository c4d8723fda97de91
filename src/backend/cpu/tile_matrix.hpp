// Everything that the CPU kernels touch is stored as 16 × 16 row-major tiles, whatever the vector width. The
// tiles of one tile column follow each other, so a panel of 16 columns is one contiguous run of cache lines.
#pragma once

#include <hwy/aligned_allocator.h>

#include <algorithm>

#include "core/arithmetic.hpp"
#include "core/memory.hpp"

namespace sprintnn::cpu {

struct TileView {
  float* data = nullptr;
  Index panel_stride = 0;  ///< In floats.

  [[nodiscard]] float* tile(Index row, Index column) const {
    return data + column * panel_stride + row * kTileArea;
  }

  [[nodiscard]] float& element(Index row, Index column) const {
    return tile(0, column / kTile)[row * kTile + column % kTile];
  }

  [[nodiscard]] TileView from_row_tile(Index row) const { return {tile(row, 0), panel_stride}; }
};

/// Starts as zeros.
class TileMatrix {
 public:
  TileMatrix() = default;

  /// An odd number of tiles between panels spreads a row of tiles over the cache's sets.
  TileMatrix(Index rows, Index columns) : panel_stride_((tiles_in(rows) | 1) * kTileArea) {
    const Index size = panel_stride_ * tiles_in(columns);
    memory_ = allocate_checked(size * sizeof(float), [=] { return hwy::AllocateAligned<float>(size); });
    std::fill_n(memory_.get(), size, 0.0F);
  }

  [[nodiscard]] TileView view() const { return {memory_.get(), panel_stride_}; }

 private:
  Index panel_stride_ = 0;
  hwy::AlignedFreeUniquePtr<float[]> memory_;  // NOLINT(modernize-avoid-c-arrays): Highway's type.
};

}  // namespace sprintnn::cpu
