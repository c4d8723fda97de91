#pragma once

#include <string>

#include "formats/onnx/graph_writer.hpp"
#include "net/network.hpp"

namespace sprintnn::onnx {

/// Writes the nodes from the matrix `inputs` to the matrix of outputs, whose name it gives. They read the
/// parameters under their names in the network, after `prefix`.
std::string write_nodes(GraphWriter& writer, const Network& network, const std::string& prefix,
                        const std::string& inputs);

}  // namespace sprintnn::onnx
