// Embeddings on the device. Compiled on both sides.
#pragma once

#include "backend/cuda/kernels/arguments.hpp"

namespace sprintnn::cuda {

struct EmbeddingTable {
  DeviceState state;
  /// Null unless the table is sharded. It then gives each category's row: one of the `stored_rows` that this
  /// rank updates, or a later one if the row has been fetched.
  int* places;
  int stored_rows;
  int categories;
  int width;
  int first_input;
  UpdateRule rule;
};

/// A row of a batch looks up a row of a table, or -1 for none. `Lookups::uses` has a batch of these for each
/// step and table, sorted by category and then by row.
struct alignas(8) CodeUse {
  int code;
  int row;
};

/// The sorted uses that a block sums at a time.
constexpr int kUseWindow = 64;
constexpr int kSortDigits = 256;

/// The shared memory of a sort: each warp's counts of the digits, and their totals.
constexpr int sort_bytes(int warps) { return (warps + 1) * kSortDigits * static_cast<int>(sizeof(int)); }

/// Four lanes take each use of a window, and exchange a tile's width of its gradient, and its code.
constexpr int kTableWarps = 4 * kUseWindow / kLanes;
constexpr int kTableScratchBytes = round_up((kUseWindow + kTableWarps) * (kTile + 1) * 4, 128);

}  // namespace sprintnn::cuda
