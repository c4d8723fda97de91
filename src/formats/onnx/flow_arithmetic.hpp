// Arithmetic on each element of constants and flows, with ONNX's broadcasting. Whatever is constant or affine
// is folded, and the rest adds stages.
#pragma once

#include <functional>

#include "expr/functions.hpp"
#include "formats/onnx/value.hpp"

namespace sprintnn::onnx {

/// Of two constants.
Value folded(const Value& left, const Value& right, const std::function<double(double, double)>& function);

Value activated(const Value& flow, const UnaryFunction& function);
/// Of a flow. A lower bound above the upper one gives the upper, as ONNX's Clip does.
Value clamped(const Value& flow, double least, double most);

Value sum_of(const Value& left, const Value& right);
inline Value difference_of(const Value& left, const Value& right) { return sum_of(left, affine(right, -1)); }
Value product_of(const Value& left, const Value& right);
Value quotient_of(const Value& left, const Value& right);
/// `function` is `minimum` or `maximum`.
Value extreme_of(BinaryFunction function, const Value& left, const Value& right);
/// 1 where `left` is greater, and 0 elsewhere.
Value greater_of(const Value& left, const Value& right);
/// `condition` is 1 or 0.
Value chosen_by(const Value& condition, const Value& if_true, const Value& if_false);

/// The values of all these flows and constants in one row, part after part, from one stage.
Value side_by_side(std::span<const Value* const> parts);

}  // namespace sprintnn::onnx
