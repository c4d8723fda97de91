// The order of a step's kernels: gather, forward, loss, backward and update.
#include "step/lower.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "core/fail.hpp"
#include "net/coordinates.hpp"
#include "step/node_lowering.hpp"
#include "step/residuals.hpp"

namespace sprintnn {
namespace {

MapShape as_maps(const Shape& shape) {
  return shape.holds_maps() ? shape.maps : MapShape{static_cast<int>(shape.size)};
}

/// `offset` is where the parameters before the layer end.
LayerShape layer_shape(const Network& network, const Node& node, Index offset) {
  LayerShape shape{.weights = offset,
                   .biases = offset,
                   .reads = as_maps(network.shape(node.operands[0])),
                   .gives = as_maps(node.shape)};
  if (const auto* pool = node.as<node::Pool>()) {
    shape.kind = pool->maximum ? LayerKind::max_pool : LayerKind::average_pool;
    shape.window = pool->window;
    return shape;
  }
  if (const auto* convolution = node.as<node::Convolution>()) {
    shape.kind = LayerKind::convolution;
    shape.window = convolution->window;
  }
  if (const auto* periodic = node.as<node::Periodic>()) {
    shape.kind = LayerKind::periodic;
    shape.periodic = periodic->columns;
  }
  const Parameter& weights = network.parameters()[node.parameter];
  const Parameter& biases = network.parameters()[node.parameter + 1];
  shape.outputs = static_cast<int>(biases.count);
  shape.inputs = static_cast<int>(weights.count / biases.count);
  shape.weights = weights.offset;
  shape.biases = biases.offset;
  shape.weight_rule = weights.update;
  shape.bias_rule = biases.update;
  return shape;
}

Shapes shapes_of(const Network& network) {
  Shapes shapes{.inputs = network.inputs(),
                .embedded_inputs = network.embedded_inputs(),
                .outputs = network.outputs(),
                .picture = network.picture(),
                .embeddings = network.embeddings(),
                .first_table = network.first_table(),
                .parameter_count = network.parameter_count(),
                .multiply_adds = network.multiply_adds()};
  if (network.grid() != nullptr) {
    shapes.grid = *network.grid();
    shapes.grid_rule = network.parameters().front().update;
  }
  Index offset = shapes.first_layer();
  for (const Node& node : network.nodes()) {
    shapes.widest = std::max(shapes.widest, node.shape.size);
    if (node.layer < 0) continue;
    const LayerShape& layer = shapes.layers.emplace_back(layer_shape(network, node, offset));
    offset = layer.biases + layer.outputs;
  }
  int first_input = 0;
  for (const Parameter& table : network.tables()) {
    shapes.tables.push_back({table.offset, first_input, table.update});
    first_input += static_cast<int>(table.shape.back());
  }
  return shapes;
}

/// What every step begins with: the tensors that outlive it, and the gathered inputs.
struct StepStart {
  std::vector<TensorId> weights;
  std::vector<TensorId> tables;
  TensorId inputs = kNoTensor;
};

StepStart start_step(GraphBuilder& graph) {
  StepStart start;
  for (const LayerShape& layer : graph.shapes().layers) {
    start.weights.push_back(!layer.has_weights()
                                ? kNoTensor
                                : graph.add_tensor({.name = fmt::format("weights{}", start.weights.size()),
                                                    .rows = layer.outputs,
                                                    .columns = round_up(layer.inputs, kTile) + 1,
                                                    .persistent = true}));
  }
  std::vector<Access> lookups;
  for (const Embedding& embedding : graph.shapes().embeddings) {
    // The rows that one batch can touch stand for the table.
    start.tables.push_back(graph.add_tensor({.name = fmt::format("embedding{}", start.tables.size()),
                                             .rows = std::min<Index>(embedding.categories, graph.batch()),
                                             .columns = embedding.width,
                                             .persistent = true}));
    lookups.push_back({start.tables.back(), Axis::all, Axis::all});
  }
  start.inputs = graph.add_rows("inputs", graph.shapes().inputs);
  graph.add_row_kernel("gather", op::GatherInputs{start.inputs}, std::move(lookups), start.inputs);
  return start;
}

TensorId add_targets(GraphBuilder& graph) {
  const TensorId targets = graph.add_rows("targets", graph.shapes().outputs);
  graph.add_row_kernel("gather_targets", op::GatherTargets{targets}, {}, targets).whole_rows = true;
  return targets;
}

TensorId shifted_pictures(GraphBuilder& graph, TensorId inputs, int most) {
  if (most == 0) return inputs;
  const TensorId shifted = graph.add_like("shifted", inputs);
  graph.add_map_kernel("shift", op::Shift{most, inputs, shifted}, {inputs}, shifted);
  return shifted;
}

/// Returns the gradient by the outputs.
TensorId add_loss(GraphBuilder& graph, const LossFunction& loss, TensorId outputs, TensorId targets) {
  const TensorId seed = graph.add_like("output_gradient", outputs);
  graph.add_row_kernel("loss", op::LossGradient{loss, outputs, targets, seed}, {{outputs}, {targets}}, seed)
      .whole_rows = true;
  return seed;
}

void add_store(GraphBuilder& graph, TensorId tensor) {
  graph.add_kernel({.name = "store",
                    .operation = op::StoreOutputs{tensor},
                    .rows = graph.batch(),
                    .columns = graph.tensor(tensor).columns,
                    .whole_rows = true,
                    .reads = {{tensor}}});
}

}  // namespace

StepGraphs::StepGraphs(const Network& network)
    : network_(std::make_shared<const Network>(network)), shapes_(shapes_of(network)) {
  network.check_connected();
}

KernelGraph StepGraphs::training(const Training& training, const LoweringChoices& choices) const {
  if (shapes_.grid && training.ranks > 0)
    fail<OptionError>("several ranks cannot share a hash grid; use one process, or give each some --members");
  GraphBuilder graph(shapes_, training.share());
  const StepStart start = start_step(graph);
  if (training.part == StepPart::forward) {
    NodeLowering nodes(*network_, std::nullopt, training.drops, graph, start.weights, choices);
    add_store(graph, nodes.forward(start.inputs));
    return std::move(graph).finish();
  }
  const TensorId link = training.ranks > 0
                            ? graph.add_tensor({.name = "link", .rows = 1, .columns = 1, .persistent = true})
                            : kNoTensor;
  const TensorId targets = add_targets(graph);
  const bool to_inputs =
      training.part == StepPart::backward_to_inputs || training.part == StepPart::whole_to_inputs;
  const bool has_loss = training.part == StepPart::whole || training.part == StepPart::whole_to_inputs;
  NodeLowering nodes(*network_, to_inputs ? GradientBy::both : GradientBy::parameters, training.drops, graph,
                     start.weights, choices);
  const TensorId outputs = nodes.forward(shifted_pictures(graph, start.inputs, training.shift));
  const TensorId input_delta =
      nodes.backward(has_loss ? add_loss(graph, training.loss, outputs, targets) : targets);
  if (to_inputs) add_store(graph, input_delta);
  add_weight_updates(graph, {nodes.layers(), start.tables, input_delta, link, nodes.grid()}, training,
                     choices.gradient_parts);
  return std::move(graph).finish();
}

KernelGraph StepGraphs::prediction(Index batch, Prediction what, const LoweringChoices& choices) const {
  GraphBuilder graph(shapes_, batch);
  const StepStart start = start_step(graph);
  if (what == Prediction::outputs) {
    add_store(
        graph,
        NodeLowering(*network_, std::nullopt, false, graph, start.weights, choices).forward(start.inputs));
  } else {
    const TensorId seed = add_targets(graph);
    NodeLowering nodes(*network_, GradientBy::inputs, false, graph, start.weights, choices);
    nodes.forward(start.inputs);
    add_store(graph, nodes.backward(seed));
  }
  return std::move(graph).finish();
}

ResidualRule StepGraphs::directional_rule() const { return sprintnn::directional_rule(*network_); }

StepGraphs StepGraphs::after_grid() const {
  StepGraphs rest = sprintnn::after_grid(*network_);
  rest.shapes_.follows_grid = true;
  return rest;
}

}  // namespace sprintnn
