// How a hash grid's features and their deltas pass between its kernels and the layers'. Compiled on both
// sides.
#pragma once

#include "core/grid_cell.hpp"

namespace sprintnn::cuda {

constexpr int kMostGridPairs = kMostGridLevels * 8 / 2;
/// Warps share out their atomics among so many copies of the bounds, which then add up.
constexpr int kBoundCopies = 32;

/// A batch as [pair of columns][row][2], so that a block which works on one level touches only that. The
/// numbers are bfloat16 or float32, as the precision is.
struct ColumnPairs {
  /// Null unless the layers read their inputs in this form.
  void* features;
  void* deltas;
  /// As [copy][kMostGridPairs], the bits of floats. Over the copies, they add up to at least the sum of the
  /// magnitudes of a pair's deltas.
  unsigned* bounds;
  int pitch;  ///< The rows that each pair has room for.
};

}  // namespace sprintnn::cuda
