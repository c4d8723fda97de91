// The operators that turn scores into probabilities and classes.
#include "formats/onnx/node.hpp"

namespace sprintnn::onnx {
namespace {

template <Form kForm>
Value import_softmax(Node& node) {
  // Before opset 13 it took the axis and all that follow as one.
  const bool one_axis = node.context().opset >= 13;
  Value result = node.flow(0);
  const int axis = result.inner_axis(node.integer("axis", one_axis ? -1 : 1));
  const auto size = static_cast<int>(result.dims[axis]);
  const auto stride = static_cast<int>(result.stride(axis));
  result.form = kForm;
  result.argument = nullptr;
  result.groups = one_axis ? SoftmaxGroups{size, stride} : SoftmaxGroups{size * stride, 1};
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
  Value label{.dims = {1, 1}, .numbers = {0}, .stage = scores.stage, .form = Form::label};
  for (Index i = 0; i < scores.size(); ++i) label.strings.push_back(std::to_string(i));
  return with_argument(std::move(label), scores);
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

Operators class_operators() {
  return {{"ArgMax", import_arg_max},
          {"LogSoftmax", import_softmax<Form::log_softmax>},
          {"Softmax", import_softmax<Form::softmax>},
          {"ai.onnx.ml.ZipMap", import_zip_map}};
}

}  // namespace sprintnn::onnx
