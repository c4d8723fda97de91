#pragma once

#include "formats/model/model_file.hpp"
#include "formats/onnx/tensor_reader.hpp"

namespace sprintnn::onnx {

/// Throws `OptionError`, naming the node, for a graph that no network of ours computes.
FittedModel import_model(proto::ModelProto& model, TensorReader& tensors);

/// The network behind a graph's outputs: values, which lie side by side, or a label and perhaps its scores.
/// Leaves the schema empty.
FittedModel assemble_model(const std::vector<std::pair<std::string, const Value*>>& outputs);

}  // namespace sprintnn::onnx
