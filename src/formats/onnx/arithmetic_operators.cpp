// Arithmetic with constants is folded. Between two flows it must spell a residual layer, SiLU or GELU.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "formats/onnx/node.hpp"
#include "formats/onnx/stages.hpp"

namespace sprintnn::onnx {
namespace {

/// An input that may also be a GELU in the making.
const Value& operand(const Node& node, int index) {
  if (node.any(index).form == Form::normal) return node.any(index);
  return node.any(index).is_flow() ? node.flow(index) : node.constant(index);
}

template <class Function>
Value mapped(Value constant, Function function) {
  for (double& number : constant.numbers) number = function(number);
  return constant;
}

template <class Function>
Value combined(const Value& left, const Value& right, Function function) {
  Value result = broadcast(left, broadcast_dims(left.dims, right.dims));
  const Value other = broadcast(right, result.dims);
  for (Index i = 0; i < result.size(); ++i) {
    if (std::isnan(result.numbers[i]) || std::isnan(other.numbers[i]))
      refuse("it computes with the number of rows");
    const double number = function(result.numbers[i], other.numbers[i]);
    if (std::isnan(number)) refuse("its result is not a number");
    result.numbers[i] = result.whole ? std::trunc(number) : number;
  }
  return result;
}

Value sum_of(const Value& left, const Value& right) {
  if (!left.is_flow()) return right.is_flow() ? sum_of(right, left) : combined(left, right, std::plus());
  if (!right.is_flow()) {
    // A bias goes into its layer at once, so that all that reads the sum shares one stage.
    const Value sum = affine(left, scalar(1), right);
    return sum.is_plain() ? absorbed(sum).value_or(sum) : sum;
  }
  if (left.is_plain() && right.is_plain() && left.dims == right.dims) {
    if (left.stage == right.stage && left.units == right.units) {
      Value sum = left;
      sum.form = Form::plain;
      std::ranges::transform(left.numbers, right.numbers, sum.numbers.begin(), std::plus());
      std::ranges::transform(left.scales, right.scales, sum.scales.begin(), std::plus());
      return sum;
    }
    if (std::optional<Value> sum = residual_sum(left, right)) return std::move(*sum);
    if (std::optional<Value> sum = residual_sum(right, left)) return std::move(*sum);
  }
  refuse("it adds two branches, and a residual connection may skip only one dense layer");
}

/// `factor` × `gate`, if the gate is a distribution function of a multiple of the factor.
std::optional<Value> gated(const Value& factor, const Value& gate) {
  if ((gate.form != Form::sigmoid && gate.form != Form::normal) || !factor.is_plain()) return std::nullopt;
  const Value& argument = *gate.argument;
  if (factor.stage != argument.stage || factor.units != argument.units || factor.dims != gate.dims)
    return std::nullopt;
  const auto is_near = [](double a, double b) { return std::abs(a - b) <= 1e-9 * std::abs(b); };
  const double ratio = factor.scales[0] / argument.scales[0];
  for (Index i = 0; i < factor.size(); ++i) {
    if (gate.numbers[i] != 0 || !is_near(ratio * argument.scales[i], factor.scales[i]) ||
        !is_near(ratio * argument.numbers[i], factor.numbers[i]))
      return std::nullopt;
  }
  const Value result = activated(argument, gate.form == Form::sigmoid ? Activation::silu : Activation::gelu);
  Value product = affine(affine(result, {result.dims, gate.scales}, scalar(0)), ratio);
  product.dims = gate.dims;
  return product;
}

Value product_of(const Value& left, const Value& right) {
  if (!left.is_flow())
    return right.is_flow() ? product_of(right, left) : combined(left, right, std::multiplies());
  if (!right.is_flow()) return affine(left, right, scalar(0));
  if (std::optional<Value> product = gated(left, right)) return std::move(*product);
  if (std::optional<Value> product = gated(right, left)) return std::move(*product);
  refuse("it multiplies two values that depend on the data, other than as in SiLU or the exact GELU");
}

Value import_div(Node& node) {
  if (!node.any(0).is_flow()) return combined(node.constant(0), node.constant(1), std::divides());
  return product_of(operand(node, 0), combined(scalar(1), node.constant(1), std::divides()));
}

Value import_sum(Node& node) {
  Value sum = operand(node, 0);
  for (int i = 1; i < node.inputs(); ++i) sum = sum_of(sum, operand(node, i));
  return sum;
}

double cut_to_integer(double number) {
  const double cut = std::trunc(number);
  // Constants are folded in float64, where 10 times the float 0.7 stays below the 7 that float32 gives.
  if (cut != number && std::abs(static_cast<float>(number)) >= std::abs(cut) + 1)
    refuse("it cuts {} to an integer, and which one depends on rounding", number);
  return cut;
}

Value cast_to(Value value, bool whole) {
  if (value.form == Form::label) return value;
  if (!value.strings.empty() || (value.is_flow() && whole)) refuse("it casts text, or the data to integers");
  value.whole = whole;
  return whole ? mapped(std::move(value), cut_to_integer) : value;
}

Value import_cast(Node& node) {
  const Index type = node.integer("to", 0);
  const bool whole = type == proto::TensorProto::INT32 || type == proto::TensorProto::INT64;
  if (!whole && type != proto::TensorProto::FLOAT && type != proto::TensorProto::DOUBLE)
    refuse("it casts to type number {}; only float, double, int32 and int64 are supported", type);
  return cast_to(node.any(0), whole);
}

Value import_cast_like(Node& node) {
  if (node.any(0).is_flow()) refuse("it is supported on constants only");
  return cast_to(node.constant(0), node.input(1).whole);
}

Value import_batch_normalization(Node& node) {
  node.require_evaluation_mode(node.integer("training_mode", 0) != 0 || node.outputs() > 1);
  if (node.integer("spatial", 1) != 1) refuse("statistics for each place are not supported");
  const Value& flow = node.flow(0);
  const auto channels = [&](int index) { return along_channels(flow, node.constant(index).numbers); };
  const double epsilon = node.number("epsilon", 1e-5);
  const Value scale = combined(channels(1), channels(4), [&](double gain, double variance) {
    return gain / std::sqrt(variance + epsilon);
  });
  const Value shift = combined(channels(2), combined(channels(3), scale, std::multiplies()), std::minus());
  return sum_of(affine(flow, scale, scalar(0)), shift);
}

Value import_scaler(Node& node) {
  const auto list = [&](std::string_view name, double otherwise) {
    const auto* const given = node.attribute(name, proto::AttributeProto::FLOATS);
    if (given == nullptr) return scalar(otherwise);
    return Value{{given->floats_size()}, {given->floats().begin(), given->floats().end()}};
  };
  Value flow = node.input(0);
  flow.whole = false;
  return affine(affine(flow, scalar(1), affine(list("offset", 0), -1)), list("scale", 1), scalar(0));
}

Value import_reduce_prod(Node& node) {
  const Value& value = node.constant(0);
  if (value.rank() != 1 || !value.whole) refuse("it is supported on shapes only");
  const Dims axes = node.integers("axes", 1);
  const bool keeps = node.integer("keepdims", 1) != 0;
  if (node.integer("noop_with_empty_axes", 0) != 0 && axes.empty()) return value;
  for (const Index axis : axes) std::ignore = value.axis(axis);
  double product = 1;
  for (const Index size : node.integers_in(0)) product *= static_cast<double>(size);
  return {keeps ? Dims{1} : Dims{}, {product}, true};
}

Value power_of(const Value& base, const Value& exponent) {
  return combined(base, exponent, [](double x, double y) { return std::pow(x, y); });
}

}  // namespace

Operators arithmetic_operators() {
  return {{"Add", import_sum},
          {"BatchNormalization", import_batch_normalization},
          {"Cast", import_cast},
          {"CastLike", import_cast_like},
          {"Div", import_div},
          {"Mul", [](Node& node) { return product_of(operand(node, 0), operand(node, 1)); }},
          {"Neg", [](Node& node) { return affine(operand(node, 0), -1); }},
          {"Pow", [](Node& node) { return power_of(node.constant(0), node.constant(1)); }},
          {"Reciprocal", [](Node& node) { return power_of(node.constant(0), scalar(-1)); }},
          {"ReduceProd", import_reduce_prod},
          {"Sqrt", [](Node& node) { return power_of(node.constant(0), scalar(0.5)); }},
          {"Sub", [](Node& node) { return sum_of(operand(node, 0), affine(operand(node, 1), -1)); }},
          {"Sum", import_sum},
          {"ai.onnx.ml.Scaler", import_scaler}};
}

}  // namespace sprintnn::onnx
