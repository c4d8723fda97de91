#pragma once

#include <string>

#include "core/grid_shape.hpp"
#include "formats/c/layers.hpp"

namespace sprintnn::c {

/// As the loops of layers.hpp. It reads the table as `weights`, and `x`, either way.
std::string grid_loops(Source& source, const GridShape& grid, Direction direction);

}  // namespace sprintnn::c
