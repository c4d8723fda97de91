// A plain network's layers in the data's own units, for the estimators' `coefs_` and `intercepts_`.
#include "bindings.hpp"
#include "model/internals.hpp"
#include "net/layer_chain.hpp"

namespace sprintnn::python {
namespace {

/// `weights` lie input after input, as scikit-learn has them.
struct AffineLayer {
  std::vector<double> weights;
  std::vector<double> biases;
};

std::string obstacle_to_layers(const FittedModel& model) {
  const Network& network = model.members.front().network;
  const auto is_plain = [&](const ChainLink& link) {
    return network.nodes()[link.layer].as<node::Dense>() != nullptr && !link.normalize && !link.residual;
  };
  const std::optional<std::vector<ChainLink>> chain = as_layer_chain(network);
  if (model.members.size() == 1 && (!chain || !std::ranges::all_of(*chain, is_plain)))
    return "it is not a chain of dense layers";
  return obstacle_to_linear_scaling(model);
}

std::vector<AffineLayer> layers_of(const Member& member) {
  std::vector<AffineLayer> layers;
  for (const Node& node : member.network.nodes()) {
    if (!node.has_weights()) continue;
    const Parameter& weights = member.network.parameters()[node.parameter];
    const Parameter& biases = member.network.parameters()[node.parameter + 1];
    const Index inputs = weights.count / biases.count;
    AffineLayer& layer = layers.emplace_back();
    for (Index in = 0; in < inputs; ++in) {
      for (Index out = 0; out < biases.count; ++out)
        layer.weights.push_back(member.parameters[weights.offset + out * inputs + in]);
    }
    const auto own = std::span(member.parameters).subspan(biases.offset, biases.count);
    layer.biases.assign(own.begin(), own.end());
  }
  return layers;
}

/// A column that the model leaves out gets weights of 0.
void absorb_input_scaling(AffineLayer& layer, const FittedModel& model) {
  const InputMap& map = model.input_map;
  const Schema& schema = model.schema;
  const std::size_t units = layer.biases.size();
  std::vector<double> weights(schema.header.columns * units);
  for (int input = 0; input < map.inputs(); ++input) {
    const int feature = map.is_plain() ? input : map.source[input];
    const double centre = map.shift[input] + (schema.offsets.empty() ? 0 : schema.offsets[feature]);
    for (std::size_t unit = 0; unit < units; ++unit) {
      const double weight = layer.weights[input * units + unit] * map.scale[input];
      weights[schema.roles.features[feature] * units + unit] += weight;
      layer.biases[unit] -= weight * centre;
    }
  }
  layer.weights = std::move(weights);
}

void absorb_target_scaling(AffineLayer& layer, const TargetEncoding& targets) {
  const std::size_t units = layer.biases.size();
  for (std::size_t i = 0; i < layer.weights.size(); ++i)
    layer.weights[i] *= targets.spreads[i % units].deviation;
  for (std::size_t i = 0; i < units; ++i)
    layer.biases[i] = targets.spreads[i].mean + targets.spreads[i].deviation * layer.biases[i];
}

/// A softmax of two scores is the logistic function of their difference.
void merge_two_scores(AffineLayer& layer) {
  for (std::vector<double>* values : {&layer.weights, &layer.biases}) {
    for (std::size_t i = 0; i < values->size() / 2; ++i)
      (*values)[i] = (*values)[2 * i + 1] - (*values)[2 * i];
    values->resize(values->size() / 2);
  }
}

/// Each layer's weights and biases. Throws `DataError` with the obstacle, if there is one.
nb::list coefficients_of(const BoundModel& bound) {
  const FittedModel& model = Internals::fitted(bound.model);
  if (const std::string obstacle = obstacle_to_layers(model); !obstacle.empty())
    fail<DataError>("{}", obstacle);
  std::vector<AffineLayer> layers = layers_of(model.members.front());
  absorb_input_scaling(layers.front(), model);
  const TargetEncoding& targets = model.targets;
  if (targets.task() == Task::regress && targets.link != Link::sigmoid)
    absorb_target_scaling(layers.back(), targets);
  if (targets.classes.size() == 2 && targets.outputs() == 2) merge_two_scores(layers.back());
  nb::list arrays;
  for (const auto& [weights, biases] : layers) {
    arrays.append(nb::make_tuple(to_numpy(weights, {weights.size() / biases.size(), biases.size()}),
                                 to_numpy(biases, {biases.size()})));
  }
  return arrays;
}

/// Under scikit-learn's names.
const char* output_activation_of(const BoundModel& bound) {
  const TargetEncoding& targets = Internals::fitted(bound.model).targets;
  if (targets.classes.size() == 2 || targets.link == Link::sigmoid) return "logistic";
  if (targets.task() == Task::classify) return "softmax";
  return targets.link == Link::exp ? "exp" : "identity";
}

}  // namespace

std::string obstacle_to_linear_scaling(const FittedModel& model) {
  if (model.members.size() > 1) return "it is an ensemble";
  const auto is_number = [](const ColumnType& type) {
    return type.kind == ColumnKind::number || type.kind == ColumnKind::boolean;
  };
  const auto is_linear = [](InputShape shape) { return shape == InputShape::linear; };
  if (!std::ranges::all_of(model.schema.types, is_number) ||
      !std::ranges::all_of(model.input_map.shape, is_linear))
    return "it encodes categories, dates, gaps, quantiles or bins";
  return model.targets.quantiles.size() > 1 ? "it sorts its quantiles" : "";
}

void bind_coefficients(nb::module_& module) {
  module.def("coefficients", coefficients_of);
  module.def("output_activation", output_activation_of);
}

}  // namespace sprintnn::python
