// The operators of arithmetic and comparison, on constants and flows alike.
#include <algorithm>
#include <cmath>

#include "formats/onnx/flow_arithmetic.hpp"
#include "formats/onnx/node.hpp"
#include "formats/onnx/stages.hpp"

namespace sprintnn::onnx {
namespace {

template <Value (*kFunction)(const Value&, const Value&)>
Value import_binary(Node& node) {
  return kFunction(node.operand(0), node.operand(1));
}

/// Of any number of inputs.
template <Value (*kFunction)(const Value&, const Value&)>
Value import_variadic(Node& node) {
  Value result = node.operand(0);
  for (int i = 1; i < node.inputs(); ++i) result = kFunction(result, node.operand(i));
  return result;
}

Value maximum_of(const Value& a, const Value& b) { return extreme_of(BinaryFunction::maximum, a, b); }
Value minimum_of(const Value& a, const Value& b) { return extreme_of(BinaryFunction::minimum, a, b); }

/// By repeated squaring, which a negative base needs.
Value whole_power(const Value& flow, int exponent) {
  if (exponent == 1) return flow;
  const Value root = whole_power(flow, exponent / 2);
  const Value square = product_of(root, root);
  return exponent % 2 == 0 ? square : product_of(square, flow);
}

Value power_of(const Value& base, const Value& exponent) {
  using Kind = UnaryFunction::Kind;
  constexpr double kLargestWholePower = 1024;
  if (!base.is_flow() && !exponent.is_flow())
    return folded(base, exponent, [](double x, double y) { return std::pow(x, y); });
  if (!base.is_flow()) {
    const Value logarithm = folded(scalar(0), base, [](double /*unused*/, double x) { return std::log(x); });
    if (base.whole) refuse("it raises integers to a power that depends on the data");
    return activated(product_of(exponent, logarithm), Kind::exp);
  }
  if (!exponent.is_flow() && exponent.size() > 0 &&
      std::ranges::count(exponent.numbers, exponent.numbers[0]) == exponent.size()) {
    const Value flow = broadcast(base, broadcast_dims(base.dims, exponent.dims));
    const double power = exponent.numbers[0];
    if (power < 0) return activated(power_of(flow, scalar(-power)), Kind::reciprocal);
    if (power == 0) return affine(flow, 0, 1);
    if (power == 0.5) return activated(flow, Kind::sqrt);
    if (power == std::floor(power) && power <= kLargestWholePower)
      return whole_power(flow, static_cast<int>(power));
  }
  return activated(product_of(activated(base, Kind::log), exponent), Kind::exp);
}

/// Booleans are marked as whole numbers, so that arithmetic takes them only after a cast.
Value as_boolean(Value value) {
  value.whole = true;
  return value;
}

Value negation_of(const Value& condition) { return affine(condition, -1, 1); }

template <int kGreater, bool kNegated>
Value import_comparison(Node& node) {
  const Value greater = greater_of(node.operand(kGreater), node.operand(1 - kGreater));
  return as_boolean(kNegated ? negation_of(greater) : greater);
}

Value import_where(Node& node) {
  Value condition = node.input(0);
  condition.whole = false;
  Value result = chosen_by(condition, node.operand(1), node.operand(2));
  result.whole = node.operand(1).whole;
  return result;
}

Value import_sign(Node& node) {
  return difference_of(greater_of(node.flow(0), scalar(0)), greater_of(scalar(0), node.flow(0)));
}

double cut_to_integer(double number) {
  const double cut = std::trunc(number);
  // Constants are folded in float64, where 10 times the float 0.7 stays below the 7 that float32 gives.
  if (cut != number && std::abs(static_cast<float>(number)) >= std::abs(cut) + 1)
    refuse("it truncates {} to an integer, and the result depends on rounding", number);
  return cut;
}

Value cast_to(Value value, bool whole) {
  if (value.form == Form::label) return value;
  if (!value.strings.empty() || (value.is_flow() && whole)) refuse("it casts text, or the data to integers");
  value.whole = whole;
  if (whole) std::ranges::transform(value.numbers, value.numbers.begin(), cut_to_integer);
  return value;
}

Value import_cast(Node& node) {
  const Index type = node.integer("to", 0);
  const bool whole = type == proto::TensorProto::INT32 || type == proto::TensorProto::INT64;
  if (!whole && type != proto::TensorProto::FLOAT && type != proto::TensorProto::DOUBLE)
    refuse("it casts to type number {}; only float, double, int32 and int64 are supported", type);
  return cast_to(node.any(0), whole);
}

Value import_cast_like(Node& node) {
  // A constant does not remember whether it was stored in 16 bits.
  if (node.any(0).is_flow() && !node.any(1).is_flow()) refuse("it casts the data to the type of a constant");
  return cast_to(node.input(0), node.input(1).whole);
}

Value import_batch_normalization(Node& node) {
  node.require_evaluation_mode(node.integer("training_mode", 0) != 0 || node.outputs() > 1);
  if (node.integer("spatial", 1) != 1)
    refuse("its attribute spatial must be 1, so that the statistics are by channel");
  const Value& flow = node.flow(0);
  const auto channels = [&](int index) { return along_channels(flow, node.constant(index).numbers); };
  const double epsilon = node.number("epsilon", 1e-5);
  const Value scale = folded(channels(1), channels(4), [&](double gain, double variance) {
    return gain / std::sqrt(variance + epsilon);
  });
  const Value shift = folded(channels(2), folded(channels(3), scale, std::multiplies()), std::minus());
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

}  // namespace

Operators arithmetic_operators() {
  return {{"Add", import_binary<sum_of>},
          {"BatchNormalization", import_batch_normalization},
          {"Cast", import_cast},
          {"CastLike", import_cast_like},
          {"Div", import_binary<quotient_of>},
          {"Greater", import_comparison<0, false>},
          {"GreaterOrEqual", import_comparison<1, true>},
          {"IsNaN", [](Node& node) { return as_boolean(missing_in(node.flow(0))); }},
          {"Less", import_comparison<1, false>},
          {"LessOrEqual", import_comparison<0, true>},
          {"Max", import_variadic<maximum_of>},
          {"Mean", [](Node& node) { return affine(import_variadic<sum_of>(node), 1.0 / node.inputs()); }},
          {"Min", import_variadic<minimum_of>},
          {"Mul", import_binary<product_of>},
          {"Neg", [](Node& node) { return affine(node.operand(0), -1); }},
          {"Not", [](Node& node) { return negation_of(node.input(0)); }},
          {"Pow", import_binary<power_of>},
          {"Sign", import_sign},
          {"Sub", import_binary<difference_of>},
          {"Sum", import_variadic<sum_of>},
          {"Where", import_where},
          {"ai.onnx.ml.Scaler", import_scaler}};
}

}  // namespace sprintnn::onnx
