#pragma once

#include <onnx_schema.pb.h>

#include "formats/model/model_file.hpp"

namespace sprintnn::onnx {

/// The graph is in the standard operators of this opset alone.
int exported_opset(const FittedModel& model);

/// From rows of the data to predictions. The parameters have the names that our own format gives them.
/// An export is recognised by writing it again, so the graph of a model that a release could export must not
/// change.
proto::GraphProto export_graph(const FittedModel& model);

}  // namespace sprintnn::onnx
