#pragma once

#include <array>

#include "core/grid_shape.hpp"

namespace sprintnn::cpu {

/// What `GridCell` gives for a tile of points on one level, by corner and then by row.
struct TileCorners {
  static constexpr int kMost = 1 << kMostGridAxes;

  /// Where each entry's values start, within the level.
  std::array<std::array<unsigned, kTile>, kMost> places;
  std::array<std::array<float, kTile>, kMost> weights;
};

/// `points` has 16 values for each axis.
void find_corners(const GridShape& grid, const GridLevel& level, const float* points, TileCorners& corners);

}  // namespace sprintnn::cpu
