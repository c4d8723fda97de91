// Activations, and what turns the last layer's outputs into probabilities and classes.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/text.hpp"
#include "formats/onnx/node.hpp"
#include "formats/onnx/stages.hpp"

namespace sprintnn::onnx {
namespace {

template <Activation kActivation>
Value import_activation(Node& node) {
  return activated(node.flow(0), kActivation);
}

Value with_argument(Value result, Form form, Value argument) {
  argument.argument = nullptr;
  if (argument.form == Form::sigmoid) argument.form = Form::plain;
  result.form = form;
  result.argument = std::make_shared<const Value>(std::move(argument));
  return result;
}

Value import_sigmoid(Node& node) {
  return with_argument(activated(node.flow(0), Activation::sigmoid), Form::sigmoid, node.flow(0));
}

/// erf(x) = 2 Φ(√2 x) - 1.
Value import_erf(Node& node) {
  Value result = node.flow(0);
  std::ranges::fill(result.scales, 2);
  std::ranges::fill(result.numbers, -1);
  return with_argument(std::move(result), Form::normal, affine(node.flow(0), std::numbers::sqrt2));
}

/// What `simplify` makes of a softplus that gives x itself above a threshold.
Value import_guarded_softplus(Node& node) {
  // From here on the two agree to the last bit of a float.
  constexpr double kLeastThreshold = 15;
  if (!(node.number("threshold", 1, 0) >= kLeastThreshold))
    refuse("its threshold is below {}", kLeastThreshold);
  return activated(node.flow(0), Activation::softplus);
}

Value import_gelu(Node& node) {
  if (node.text("approximate", "none") != "none") refuse("only the exact GELU is supported");
  return activated(node.flow(0), Activation::gelu);
}

/// relu(x) + weight × relu(-x), for slopes that no activation of ours has. It takes twice the units, and a
/// linear layer to add them.
Value two_ramps(const Value& flow, const Value& weight) {
  const Value weights = broadcast(weight, broadcast_dims(flow.dims, weight.dims));
  if (weights.dims != flow.dims)
    refuse("its slopes of {} do not fit {}", weight.shape_text(), flow.shape_text());
  const Index positions = flow.rank() > 2 ? flow.stride(1) : 1;
  bool by_channel = can_slide_over(flow);
  for (Index i = 0; by_channel && i < flow.size(); ++i)
    by_channel = weights.numbers[i] == weights.numbers[i - i % positions];
  const Index units = by_channel ? flow.dims[1] : flow.size();
  const auto mixed = [&](const Value& input, Index outputs, const std::vector<double>& matrix) {
    if (by_channel) return convolved(input, {}, matrix, outputs);
    return linear(input, {1, outputs}, [&](const Connect& connect) {
      for (Index i = 0; i < std::ssize(matrix); ++i) connect(i / input.size(), i % input.size(), matrix[i]);
    });
  };
  std::vector<double> split(count_values({2 * units, units}));
  std::vector<double> join(split.size());
  for (Index unit = 0; unit < units; ++unit) {
    split[unit * units + unit] = join[unit * 2 * units + unit] = 1;
    split[(units + unit) * units + unit] = -1;
    join[unit * 2 * units + units + unit] = weights.numbers[by_channel ? unit * positions : unit];
  }
  Value result = mixed(activated(mixed(flow, 2 * units, split), Activation::relu), units, join);
  result.dims = flow.dims;
  return result;
}

Value leaky(const Value& flow, const Value& slopes) {
  const auto all_are = [&](float slope) {
    return std::ranges::all_of(slopes.numbers,
                               [&](double given) { return static_cast<float>(given) == slope; });
  };
  if (all_are(0.01F)) return activated(flow, Activation::leaky_relu);
  return all_are(0) ? activated(flow, Activation::relu) : two_ramps(flow, affine(slopes, -1));
}

Value import_prelu(Node& node) {
  if (node.context().opset < 7) refuse("it needs opset 7 or later");
  return leaky(node.flow(0), node.constant(1));
}

/// One bound after the other, since the difference of two ramps side by side would lose a large value's
/// digits.
Value clipped(Value flow, double least, double most) {
  // Adding and subtracting a bound costs digits in proportion to it.
  constexpr double kFarthest = 256;
  constexpr double kUnbounded = 1e38;
  const bool has_least = !(least < -kUnbounded);
  const bool has_most = !(most > kUnbounded);
  if ((has_least && !(least >= -kFarthest)) || (has_most && !(most <= kFarthest)))
    refuse("its bounds, {} and {}, must be within ±{}", least, most, kFarthest);
  if (has_least) flow = affine(activated(affine(flow, 1, -least), Activation::relu), 1, least);
  if (has_most) flow = affine(activated(affine(flow, -1, most), Activation::relu), -1, most);
  return flow;
}

Value import_clip(Node& node) {
  return clipped(node.flow(0), node.number("min", 1, -HUGE_VAL), node.number("max", 2, HUGE_VAL));
}

Value import_hard_sigmoid(Node& node) {
  return clipped(affine(node.flow(0), node.number("alpha", 0.2), node.number("beta", 0.5)), 0, 1);
}

template <Form kForm>
Value import_softmax(Node& node) {
  // Before opset 13 it took the axis and all that follow as one.
  const bool one_axis = node.context().opset >= 13;
  Value result = node.flow(0);
  const int axis = result.inner_axis(node.integer("axis", one_axis ? -1 : 1));
  const auto size = static_cast<int>(result.dims[axis]);
  const auto stride = static_cast<int>(result.stride(axis));
  result.form = kForm;
  result.groups = one_axis ? SoftmaxGroups{size, stride} : SoftmaxGroups{size * stride, 1};
  return result;
}

Value import_log(Node& node) {
  Value result = node.any(0);
  if (result.form != Form::softmax) refuse("it is supported only after a Softmax");
  result.form = Form::log_softmax;
  return result;
}

const Value& class_scores(const Node& node) {
  const Value& scores = node.any(0);
  return scores.form == Form::softmax || scores.form == Form::log_softmax ? scores : node.flow(0);
}

Value import_arg_max(Node& node) {
  const Value& scores = class_scores(node);
  node.integer("keepdims", 1);  // A label has no shape of its own.
  if (scores.dims[scores.inner_axis(node.integer("axis", 0))] != scores.size() ||
      node.integer("select_last_index", 0) != 0)
    refuse("it must choose the first greatest of a whole row");
  if (scores.groups.size > 0 && scores.groups.size < scores.size())
    refuse("it compares the results of separate softmaxes");
  constexpr Index kMostClasses = 1 << 20;
  if (scores.size() > kMostClasses) refuse("it chooses among more than {} classes", kMostClasses);
  Value label{.dims = {1, 1}, .numbers = {0}, .stage = scores.stage};
  for (Index i = 0; i < scores.size(); ++i) label.strings.push_back(std::to_string(i));
  return with_argument(std::move(label), Form::label, scores);
}

Value import_zip_map(Node& node) {
  Value scores = class_scores(node);
  if (const auto* names = node.attribute("classlabels_strings", proto::AttributeProto::STRINGS))
    scores.strings.assign(names->strings().begin(), names->strings().end());
  for (const Index number : node.integers("classlabels_int64s"))
    scores.strings.push_back(std::to_string(number));
  if (std::ssize(scores.strings) != scores.size())
    refuse("it has {} labels for {} scores", scores.strings.size(), scores.size());
  return scores;
}

}  // namespace

Value renamed_classes(const Value& label, const Value& names) {
  if (names.is_flow() || names.rank() != 1 || names.size() != std::ssize(label.strings))
    refuse("it must have one constant label for each class");
  Value result = label;
  for (Index i = 0; i < names.size(); ++i) {
    if (label.strings[i] != std::to_string(i)) refuse("it renames the classes a second time");
    result.strings[i] = names.strings.empty() ? fmt::format("{}", names.numbers[i]) : names.strings[i];
  }
  return result;
}

Operators activation_operators() {
  return {
      {"Abs", [](Node& node) { return leaky(node.flow(0), scalar(-1)); }},
      {"ArgMax", import_arg_max},
      {"Clip", import_clip},
      {"Cos",
       [](Node& node) { return activated(affine(node.flow(0), 1, std::numbers::pi / 2), Activation::sine); }},
      {"Erf", import_erf},
      {"Gelu", import_gelu},
      {"HardSigmoid", import_hard_sigmoid},
      {"LeakyRelu", [](Node& node) { return leaky(node.flow(0), scalar(node.number("alpha", 0.01))); }},
      {"Log", import_log},
      {"LogSoftmax", import_softmax<Form::log_softmax>},
      {"PRelu", import_prelu},
      {"Relu", import_activation<Activation::relu>},
      {"Sigmoid", import_sigmoid},
      {"Sin", import_activation<Activation::sine>},
      {"Softmax", import_softmax<Form::softmax>},
      {"Softplus", import_activation<Activation::softplus>},
      {"Tanh", import_activation<Activation::tanh>},
      {"ai.onnx.ml.ZipMap", import_zip_map},
      {"sprintnn.Softplus", import_guarded_softplus}};
}

}  // namespace sprintnn::onnx
