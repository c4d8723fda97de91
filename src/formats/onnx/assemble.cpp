// From the values of a graph's outputs to a network and its target encoding.
#include <algorithm>
#include <cmath>

#include "core/text.hpp"
#include "formats/onnx/flow_arithmetic.hpp"
#include "formats/onnx/import.hpp"
#include "formats/onnx/network_builder.hpp"
#include "formats/onnx/reductions.hpp"
#include "formats/onnx/stages.hpp"

namespace sprintnn::onnx {
namespace {

using NamedValues = std::vector<std::pair<std::string, const Value*>>;

struct Scores {
  /// Of the target, if the scores are those of classes.
  std::string name;
  Value flow;
  /// Empty unless the graph shows that these are classes.
  std::vector<std::string> classes;
};

Scores joined_outputs(const NamedValues& outputs) {
  std::vector<Value> flows;
  std::vector<const Value*> parts;
  flows.reserve(outputs.size());
  parts.reserve(outputs.size());
  for (const auto& [name, value] : outputs)
    parts.push_back(&flows.emplace_back(value->is_plain() ? *value : computed_softmax(*value)));
  return {"", side_by_side(parts), {}};
}

Scores find_scores(const NamedValues& outputs) {
  if (outputs.empty()) refuse("it has no output");
  for (const auto& [name, value] : outputs) {
    if (!value->is_flow()) refuse("its output {} does not depend on the data", in_quotes(name));
    if (!is_utf8(name) || !std::ranges::all_of(value->strings, is_utf8)) refuse("a name in it is not UTF-8");
  }
  const auto label =
      std::ranges::find(outputs, Form::label, [](const auto& output) { return output.second->form; });
  if (label == outputs.end()) {
    const auto& [name, value] = outputs.front();
    return outputs.size() == 1 ? Scores{name, *value, value->strings} : joined_outputs(outputs);
  }
  const Value& ranked = *label->second->argument;
  if (outputs.size() == 1) return {label->first, ranked, label->second->strings};
  const Value& scores = *outputs[label == outputs.begin() ? 1 : 0].second;
  if (outputs.size() > 2 || ranked.stage != scores.stage || ranked.units != scores.units ||
      ranked.scales != scores.scales || ranked.numbers != scores.numbers)
    refuse("its output {} is a label, and the only other output may then be its scores",
           in_quotes(label->first));
  return {label->first, scores, label->second->strings};
}

std::vector<std::string> names_of_values(const NamedValues& outputs) {
  std::vector<std::string> names;
  for (const auto& [name, value] : outputs) {
    for (Index i = 0; i < value->size(); ++i)
      names.push_back(value->size() == 1 ? name : fmt::format("{}[{}]", printable(name), i));
  }
  return names;
}

/// Whether `flow` is [1 - p, p] of one sigmoid.
bool is_two_class_sigmoid(const Value& flow) {
  return flow.is_plain() && flow.stage->applies(UnaryFunction::Kind::sigmoid) &&
         flow.stage->shape.size == 1 && flow.scales == std::vector{-1.0, 1.0} &&
         flow.numbers == std::vector{1.0, 0.0};
}

Link link_of(const Value& flow) {
  if (flow.is_plain()) return Link::identity;
  return flow.form == Form::softmax ? Link::softmax : Link::log_softmax;
}

}  // namespace

FittedModel assemble_model(const NamedValues& outputs) {
  auto [name, flow, classes] = find_scores(outputs);
  const Index size = flow.size();
  FittedModel model;
  TargetEncoding& targets = model.targets;
  if (!name.empty() && is_two_class_sigmoid(flow)) {
    targets = {{name}, Link::sigmoid, classes.empty() ? std::vector<std::string>{"0", "1"} : classes, {}};
    add_network(flow.stage->operands[0], model);
    return model;
  }

  targets.link = link_of(flow);
  const bool one_softmax = !flow.is_plain() && flow.groups.size == size && size > 1;
  if (!flow.is_plain() && !one_softmax) targets.groups = flow.groups;
  if (!classes.empty() && (size < 2 || targets.groups.size > 0))
    refuse("its scores are not one for each class");
  for (Index i = 0; one_softmax && std::ssize(classes) < size; ++i) classes.push_back(std::to_string(i));

  flow = absorbed(flow);
  // A last scaling needs no node, where the targets' spreads can do it.
  const bool by_spreads =
      targets.link == Link::identity && classes.empty() && is_in_order(flow) && !flow.stage->is_data;
  if (!by_spreads) flow = outputs_of(exact(flow), flow.dims);
  add_network(flow.stage, model);
  if (!classes.empty()) {
    targets.names = {name};
    targets.classes = std::move(classes);
    return model;
  }
  targets.names = names_of_values(outputs);
  for (Index i = 0; i < size; ++i) {
    if (!std::isfinite(flow.scales[i])) refuse("a weight is not finite");
    targets.spreads.push_back({flow.numbers[i], flow.scales[i]});
  }
  return model;
}

}  // namespace sprintnn::onnx
