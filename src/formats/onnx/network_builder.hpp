#pragma once

#include "formats/onnx/stages.hpp"
#include "model/fitted_model.hpp"

namespace sprintnn::onnx {

/// Gives `model` its input map and its one member: the stages that `output` depends on.
void add_network(const StagePointer& output, FittedModel& model);

}  // namespace sprintnn::onnx
