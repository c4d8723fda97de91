#pragma once

#include "backend/cuda/kernels/arguments.hpp"

namespace sprintnn::cuda::streaming {

/// Four warps multiply together, on 64 rows.
constexpr int kWarpgroupWarps = 4;
constexpr int kWarpgroupRows = kWarpgroupWarps * kTile;

struct Arguments {
  Job job;  ///< Its stamps are one for each block.
  int step;
  const int* row_tiles;  ///< Block b takes those from entry b to entry b + 1.
  const char* packed_weights;
  char* const* parts;  ///< By layer. Each block writes one part of the gradient.
  double* losses;      ///< One for each warp.
};

}  // namespace sprintnn::cuda::streaming
