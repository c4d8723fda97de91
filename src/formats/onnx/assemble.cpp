// From the values of a graph's outputs to a network and its target encoding.
#include <algorithm>
#include <cmath>

#include "core/finite.hpp"
#include "core/text.hpp"
#include "formats/onnx/import.hpp"
#include "formats/onnx/stages.hpp"

namespace sprintnn::onnx {
namespace {

struct Scores {
  std::string name;
  Value flow;
  /// Empty unless the graph shows that these are classes.
  std::vector<std::string> classes;
};

Scores find_scores(const std::vector<std::pair<std::string, const Value*>>& outputs) {
  const Value* label = nullptr;
  const Value* scores = nullptr;
  std::vector<std::string> names;
  std::string name;
  for (const auto& [output, value] : outputs) {
    if (!value->is_flow()) refuse("its output {} does not depend on the data", in_quotes(output));
    if (value->form == Form::normal) refuse("its output {} is an Erf outside a GELU", in_quotes(output));
    (value->form == Form::label ? label : scores) = value;
    if (value->form == Form::label || name.empty()) name = output;
    names.push_back(output);
  }
  if (outputs.empty()) refuse("it has no output");
  if (outputs.size() > 1) {
    const auto scores_label = [&](const Value& ranked) {
      return ranked.stage == scores->stage && ranked.units == scores->units &&
             ranked.scales == scores->scales && ranked.numbers == scores->numbers;
    };
    if (outputs.size() > 2 || label == nullptr || scores == nullptr || !scores_label(*label->argument))
      refuse("it has the outputs {}, and a model has one, or scores and their label", list_in_quotes(names));
  }
  if (label == nullptr) return {name, *scores, scores->strings};
  return {name, scores != nullptr ? *scores : *label->argument, label->strings};
}

/// Whether `flow` is [1 - p, p] of one sigmoid.
bool is_two_class_sigmoid(const Value& flow) {
  const Layer& layer = flow.stage->layer;
  return flow.is_plain() && layer.is_dense() && layer.units == 1 && !layer.residual &&
         layer.activation == Activation::sigmoid && flow.scales == std::vector{-1.0, 1.0} &&
         flow.numbers == std::vector{1.0, 0.0};
}

Link link_of(const Value& flow) {
  if (flow.is_plain()) return Link::identity;
  return flow.form == Form::softmax ? Link::softmax : Link::log_softmax;
}

/// Makes `first` the product of itself and `second`, if the two are one dense layer and that is less work.
bool merge_into(Stage& first, const Stage& second) {
  constexpr double kMostMultiplications = 1e9;
  if (!first.layer.is_dense() || first.layer.activation != Activation::identity || first.layer.residual ||
      second.layer.normalize || second.layer.residual)
    return false;
  const Index middle = first.layer.units;
  const Index inputs = std::ssize(first.weights) / middle;
  const Index outputs = second.layer.units;
  if (inputs * outputs > middle * (inputs + outputs) ||
      static_cast<double>(inputs * middle) * static_cast<double>(outputs) > kMostMultiplications)
    return false;
  std::vector<float> weights;
  std::vector<float> biases(outputs);
  for (Index output = 0; output < outputs; ++output) {
    std::vector<double> row(inputs);
    double bias = second.biases[output];
    for (Index k = 0; k < middle; ++k) {
      const double factor = second.weights[output * middle + k];
      for (Index i = 0; factor != 0 && i < inputs; ++i) row[i] += factor * first.weights[k * inputs + i];
      bias += factor * first.biases[k];
    }
    weights.insert(weights.end(), row.begin(), row.end());
    biases[output] = static_cast<float>(bias);
  }
  first.weights = std::move(weights);
  first.biases = std::move(biases);
  first.layer.units = second.layer.units;
  first.layer.activation = second.layer.activation;
  return true;
}

void add_layers(const Stage& last, FittedModel& model) {
  std::vector<const Stage*> chain;
  const Stage* first = &last;
  for (; first->parent != nullptr; first = first->parent.get()) chain.insert(chain.begin(), first);
  model.input_map = first->map;
  Member member{{.inputs = first->map.inputs(),
                 .layers = {},
                 .picture = chain.front()->holds_maps ? first->gives : MapShape{}},
                {}};
  for (std::size_t next = 0; next < chain.size();) {
    Stage stage = *chain[next++];
    while (next < chain.size() && merge_into(stage, *chain[next])) ++next;
    member.network.append(stage.layer);
    member.parameters.insert(member.parameters.end(), stage.weights.begin(), stage.weights.end());
    member.parameters.insert(member.parameters.end(), stage.biases.begin(), stage.biases.end());
  }
  if (!all_finite(member.parameters) || !all_finite(first->map.shift) || !all_finite(first->map.scale))
    refuse("a weight is not finite");
  model.members.push_back(std::move(member));
}

}  // namespace

FittedModel assemble_model(const std::vector<std::pair<std::string, const Value*>>& outputs) {
  auto [name, flow, classes] = find_scores(outputs);
  if (!is_utf8(name) || !std::ranges::all_of(classes, is_utf8)) refuse("a name in it is not UTF-8");
  const Index size = flow.size();
  FittedModel model;
  TargetEncoding& targets = model.targets;
  if (is_two_class_sigmoid(flow)) {
    targets = {{name}, Link::sigmoid, classes.empty() ? std::vector<std::string>{"0", "1"} : classes, {}};
    Stage linear_output = *flow.stage;
    linear_output.layer.activation = Activation::identity;
    add_layers(linear_output, model);
    return model;
  }

  targets.link = link_of(flow);
  const bool one_softmax = !flow.is_plain() && flow.groups.size == size && size > 1;
  if (!flow.is_plain() && !one_softmax) targets.groups = flow.groups;
  if (!classes.empty() && (size < 2 || targets.groups.size > 0))
    refuse("its scores are not one for each class");
  for (Index i = 0; one_softmax && std::ssize(classes) < size; ++i) classes.push_back(std::to_string(i));

  flow = absorbed(flow).value_or(flow);
  // A last scaling needs no layer, where the targets' spreads can do it.
  const bool by_spreads = targets.link == Link::identity && classes.empty() && is_in_order(flow);
  if (flow.stage->role != Stage::Role::layer) flow = settled(flow);
  if (!by_spreads) flow = exact(flow);
  add_layers(*flow.stage, model);
  if (!classes.empty()) {
    targets.names = {name};
    targets.classes = std::move(classes);
    return model;
  }
  for (Index i = 0; i < size; ++i) {
    targets.names.push_back(size == 1 ? name : fmt::format("{}[{}]", printable(name), i));
    if (!std::isfinite(flow.scales[i])) refuse("a weight is not finite");
    targets.spreads.push_back({flow.numbers[i], flow.scales[i]});
  }
  return model;
}

}  // namespace sprintnn::onnx
