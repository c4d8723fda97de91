// The shared formulas, run on values that write ONNX nodes instead of computing. So an export cannot drift
// from what the back ends compute, and a new activation or encoding needs no code here.
#pragma once

#include <span>
#include <string>

#include "core/input_shape.hpp"
#include "expr/functions.hpp"
#include "formats/onnx/graph_writer.hpp"

namespace sprintnn::onnx {

/// Each gives the name of its result. Unused nodes are left behind, for `GraphWriter::drop_unused`.
std::string traced_function(GraphWriter& writer, const UnaryFunction& function, const std::string& z);
/// `values` is a matrix, with a shift and a scale for each column.
std::string traced_encoding(GraphWriter& writer, InputShape shape, const std::string& values,
                            std::span<const float> shifts, std::span<const float> scales);

/// `values` has a column for each ramp.
std::string traced_quantile_terms(GraphWriter& writer, const std::string& values,
                                  std::span<const Ramp> ramps);

/// The operands are those of `periodic_output`.
std::string traced_periodic(GraphWriter& writer, const std::array<std::string, 5>& operands);

}  // namespace sprintnn::onnx
