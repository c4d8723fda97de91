#pragma once

#include <memory>

#include "backend/autograd_layer.hpp"
#include "backend/cuda/path_choice.hpp"

namespace sprintnn::cuda {

/// It takes the best offer for each pass, unless a test has `required` a path, which must then bid.
std::unique_ptr<AutogradLayer> make_cuda_layer(StepGraphs network, int ordinal, Precision precision,
                                               std::optional<PathKind> required = {});

}  // namespace sprintnn::cuda
