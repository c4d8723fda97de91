// What works along some axes of a flow's row. Each reduction keeps those axes, with a size of 1.
#pragma once

#include "formats/onnx/value.hpp"

namespace sprintnn::onnx {

/// Whether each axis takes part.
using AxisMask = std::vector<bool>;

/// Refuses the axis of the rows, which an empty list includes.
AxisMask mask_of(const Value& flow, const Dims& axes);

Value sum_along(const Value& flow, const AxisMask& axes);
Value mean_along(const Value& flow, const AxisMask& axes);
Value maximum_along(const Value& flow, const AxisMask& axes);
Value log_sum_exp_along(const Value& flow, const AxisMask& axes);

/// To mean 0 and variance 1, without gain or bias.
Value normalized(const Value& flow, const AxisMask& axes, double epsilon);

/// A softmax or its logarithm as a plain flow. That is needed only if it does not end the network.
Value computed_softmax(const Value& softmax);

}  // namespace sprintnn::onnx
