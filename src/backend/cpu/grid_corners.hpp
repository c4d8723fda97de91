// A hash grid's lookups and their gradient, on one level.
#pragma once

#include <cstdint>

#include "backend/cpu/tile_matrix.hpp"
#include "core/grid_shape.hpp"

namespace sprintnn::cpu {

struct LevelRows {
  const GridShape& grid;
  const GridLevel& level;
  /// Each tile of rows has 16 values for each axis.
  const float* points;
  Index rows;
  /// The level's first feature or delta, of the first row. The rows lie a tile's width apart.
  float* features;
};

void blend_level(const LevelRows& batch, const float* table);
/// In the order of the rows. Unless `used_lines` is null, it marks the lines of 16 values that it adds to.
void add_level_gradient(const LevelRows& batch, float* gradient, std::uint8_t* used_lines);

}  // namespace sprintnn::cpu
