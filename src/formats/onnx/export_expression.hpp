#pragma once

#include "expr/expression.hpp"
#include "formats/onnx/graph_writer.hpp"

namespace sprintnn::onnx {

/// `z` is the tensor of its one variable.
std::string write_expression(GraphWriter& writer, const expr::Expr& expression, const std::string& z);

}  // namespace sprintnn::onnx
