#pragma once

#include "backend/cuda/kernels/arguments.hpp"
#include "backend/cuda/kernels/column_pairs.hpp"

namespace sprintnn::cuda::streaming {

/// Four warps multiply together, on 64 rows.
constexpr int kWarpgroupWarps = 4;
constexpr int kWarpgroupRows = kWarpgroupWarps * kTile;

/// Weights that outgrow shared memory pass through this many slots, of this many tiles each.
constexpr int kQueueSlots = 3;
constexpr int kQueueTiles = 16;

struct Arguments {
  Job job;  ///< Its stamps are one for each block.
  int step;
  const int* row_tiles;  ///< Block b takes those from entry b to entry b + 1.
  const char* packed_weights;
  const unsigned short* queue;  ///< The packed tiles of each slot.
  char* input_deltas;           ///< As fragments, for the embeddings.
  char* const* parts;           ///< By layer. Each block writes one part of the gradient.
  double* losses;               ///< One for each warp.
  ColumnPairs pairs;            ///< If the inputs come from a hash grid.
};

}  // namespace sprintnn::cuda::streaming
