#pragma once

#include <string>

#include "core/grid_shape.hpp"
#include "formats/onnx/graph_writer.hpp"

namespace sprintnn::onnx {

/// The hash needs `BitwiseXor`.
constexpr int kGridOpset = 18;

/// A hash grid's outputs for the rows of `points`, with all its levels side by side.
std::string write_grid(GraphWriter& writer, const GridShape& grid, const std::string& table,
                       const std::string& points);

}  // namespace sprintnn::onnx
