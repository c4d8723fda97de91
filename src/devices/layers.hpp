#pragma once

#include <memory>

#include "backend/autograd_layer.hpp"
#include "devices/devices.hpp"

namespace sprintnn {

std::unique_ptr<AutogradLayer> make_layer(StepGraphs network, const ChosenDevice& device);

}  // namespace sprintnn
