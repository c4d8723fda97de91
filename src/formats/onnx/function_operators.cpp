// The operators that apply one function to each element.
#include <algorithm>
#include <cmath>

#include "formats/onnx/flow_arithmetic.hpp"
#include "formats/onnx/node.hpp"
#include "formats/onnx/stages.hpp"

namespace sprintnn::onnx {
namespace {

using Unary = UnaryFunction::Kind;

template <Unary kFunction>
Value import_activation(Node& node) {
  return activated(node.flow(0), kFunction);
}

/// For the functions that exporters also apply to weights, as in exp(log_scale).
Value of_flow_or_constant(Node& node, Unary function, double (*of_number)(double)) {
  if (node.any(0).is_flow()) return activated(node.flow(0), function);
  return folded(node.constant(0), scalar(0), [&](double x, double /*unused*/) { return of_number(x); });
}

Value import_log(Node& node) {
  Value value = node.any(0);
  if (value.form == Form::softmax) {
    value.form = Form::log_softmax;
    return value;
  }
  // Far below 0, a sigmoid has lost the digits that its logarithm needs.
  if (value.is_plain() && value.argument && value.stage->applies(Unary::sigmoid) && is_unscaled(value)) {
    Value result = affine(activated(affine(*value.argument, -1), Unary::softplus), -1);
    result.dims = value.dims;
    return result;
  }
  return of_flow_or_constant(node, Unary::log, [](double x) { return std::log(x); });
}

Value import_gelu(Node& node) {
  const std::string approximation = node.text("approximate", "none");
  if (approximation != "none" && approximation != "tanh") refuse("its approximation must be none or tanh");
  return activated(node.flow(0), approximation == "tanh" ? Unary::gelu_tanh : Unary::gelu);
}

Value leaky(const Value& flow, double given_slope) {
  const auto slope = static_cast<float>(given_slope);
  if (slope == 0.01F) return activated(flow, Unary::leaky_relu);
  return activated(flow, slope == 0 ? UnaryFunction(Unary::relu) : UnaryFunction(Unary::prelu, {slope}));
}

Value import_prelu(Node& node) {
  if (node.context().opset < 7) refuse("it needs opset 7 or later");
  const Value& flow = node.flow(0);
  const Value& slopes = node.constant(1);
  if (broadcast_dims(flow.dims, slopes.dims) != flow.dims)
    refuse("its slopes of {} do not fit {}", slopes.shape_text(), flow.shape_text());
  if (std::ranges::count(slopes.numbers, slopes.numbers[0]) == slopes.size())
    return leaky(flow, slopes.numbers[0]);
  return sum_of(activated(flow, Unary::relu), product_of(clamped(flow, -HUGE_VAL, 0), slopes));
}

/// `below` × (exp(x) - 1) up to 0, and `above` × x beyond.
Value scaled_elu(const Value& flow, double below, double above) {
  constexpr std::array kSelu{1.7580993F, 1.050701F};
  const std::array factors{static_cast<float>(below), static_cast<float>(above)};
  if (factors == std::array{1.0F, 1.0F}) return activated(flow, Unary::elu);
  const bool is_selu =
      std::ranges::equal(factors, kSelu, [](float a, float b) { return std::abs(a - b) < 2e-7F; });
  return activated(flow, is_selu ? UnaryFunction(Unary::selu) : UnaryFunction(Unary::scaled_elu, factors));
}

Value import_selu(Node& node) {
  const double gamma = node.number("gamma", 1.05070102214813232421875);
  return scaled_elu(node.flow(0), gamma * node.number("alpha", 1.67326319217681884765625), gamma);
}

Value import_celu(Node& node) {
  const double alpha = node.number("alpha", 1);
  if (!(alpha > 0)) refuse("its alpha must be above 0");
  return scaled_elu(affine(node.flow(0), 1 / alpha), alpha, alpha);
}

Value import_clip(Node& node) {
  return clamped(node.flow(0), node.number("min", 1, -HUGE_VAL), node.number("max", 2, HUGE_VAL));
}

Value import_hard_sigmoid(Node& node) {
  return clamped(affine(node.flow(0), node.number("alpha", 0.2), node.number("beta", 0.5)), 0, 1);
}

Value import_softsign(Node& node) {
  return quotient_of(node.flow(0), affine(activated(node.flow(0), Unary::abs), 1, 1));
}

Value import_swish(Node& node) {
  return product_of(node.flow(0), activated(affine(node.flow(0), node.number("alpha", 1)), Unary::sigmoid));
}

Value import_thresholded_relu(Node& node) {
  return product_of(node.flow(0), greater_of(node.flow(0), scalar(node.number("alpha", 1))));
}

Value import_tan(Node& node) {
  return quotient_of(activated(node.flow(0), Unary::sine), activated(node.flow(0), Unary::cosine));
}

Value import_cosh(Node& node) {
  const Value power = activated(node.flow(0), Unary::exp);
  return affine(sum_of(power, activated(power, Unary::reciprocal)), 0.5);
}

/// The difference of two exponentials would lose the digits of a small value.
Value import_sinh(Node& node) { return product_of(activated(node.flow(0), Unary::tanh), import_cosh(node)); }

}  // namespace

Operators function_operators() {
  return {{"Abs",
           [](Node& node) {
             return of_flow_or_constant(node, Unary::abs, [](double x) { return std::abs(x); });
           }},
          {"Celu", import_celu},
          {"Clip", import_clip},
          {"Cos", import_activation<Unary::cosine>},
          {"Cosh", import_cosh},
          {"Elu", [](Node& node) { return scaled_elu(node.flow(0), node.number("alpha", 1), 1); }},
          {"Erf", import_activation<Unary::erf>},
          {"Exp",
           [](Node& node) {
             return of_flow_or_constant(node, Unary::exp, [](double x) { return std::exp(x); });
           }},
          {"Gelu", import_gelu},
          {"HardSigmoid", import_hard_sigmoid},
          {"HardSwish", import_activation<Unary::hardswish>},
          {"LeakyRelu", [](Node& node) { return leaky(node.flow(0), node.number("alpha", 0.01)); }},
          {"Log", import_log},
          {"Mish", import_activation<Unary::mish>},
          {"PRelu", import_prelu},
          {"Reciprocal",
           [](Node& node) {
             return of_flow_or_constant(node, Unary::reciprocal, [](double x) { return 1 / x; });
           }},
          {"Relu", import_activation<Unary::relu>},
          {"Selu", import_selu},
          {"Sigmoid",
           [](Node& node) {
             return of_flow_or_constant(node, Unary::sigmoid,
                                        [](double x) { return 1 / (1 + std::exp(-x)); });
           }},
          {"Sin", import_activation<Unary::sine>},
          {"Sinh", import_sinh},
          {"Softplus", import_activation<Unary::softplus>},
          {"Softsign", import_softsign},
          {"Sqrt",
           [](Node& node) {
             return of_flow_or_constant(node, Unary::sqrt, [](double x) { return std::sqrt(x); });
           }},
          {"Swish", import_swish},
          {"Tan", import_tan},
          {"Tanh",
           [](Node& node) {
             return of_flow_or_constant(node, Unary::tanh, [](double x) { return std::tanh(x); });
           }},
          {"ThresholdedRelu", import_thresholded_relu}};
}

}  // namespace sprintnn::onnx
