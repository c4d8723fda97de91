#pragma once

#include <cstdint>
#include <functional>

#include "data/field_format.hpp"
#include "sprintnn/field.hpp"

namespace sprintnn {

std::uint8_t shade_of(double value, double black, double white);

/// As `render`, and calls `poll` now and then, which may throw.
FieldArray render_array(const FittedModel& model, const RenderOptions& options,
                        const std::function<void()>& poll);

}  // namespace sprintnn
