#include "step/node_lowering.hpp"

namespace sprintnn {

NodeLowering::NodeLowering(const Network& network, std::optional<GradientBy> goal, bool drops,
                           GraphBuilder& graph, const std::vector<TensorId>& weights,
                           const LoweringChoices& choices)
    : network_(network),
      goal_(goal),
      drops_(drops),
      graph_(graph),
      choices_(choices),
      pass_(goal ? reverse(network, *goal) : BackwardPass{}),
      readers_(network.nodes().size() + pass_.nodes.size()),
      slopes_(network.nodes().size()) {
  for (const TensorId tensor : weights) layers_.push_back({.weights = tensor});
  const auto count_reads = [&](const auto& nodes) {
    for (const NodeBase& node : nodes) {
      for (const NodeId read : node.operands) ++readers_[read];
    }
  };
  count_reads(network.nodes());
  count_reads(pass_.nodes);
  // The updates read gradients too, and so does the caller.
  for (NodeId id = 0; id <= network.output(); ++id) {
    const bool is_read = id == Network::kInput || network.nodes()[id].learns();
    if (is_read && gradient_of(id) != kNoNode) ++readers_[gradient_of(id)];
  }
}

template <class AnyNode>
void NodeLowering::lower_node(const AnyNode& node) {
  Value value = std::visit([&](const auto& kind) { return lower(kind, node); }, node.op);
  if (readers_[current()] != 1) value.open_writer = kNoKernel;
  values_.push_back(value);
}

TensorId NodeLowering::forward(TensorId inputs) {
  inputs_ = inputs;
  for (const Node& node : network_.nodes()) lower_node(node);
  return graph_.as_rows(values_.back().tensor);
}

TensorId NodeLowering::backward(TensorId seed) {
  seed_ = seed;
  for (const GradientNode& node : pass_.nodes) lower_node(node);
  for (NodeId id = 0; id <= network_.output() && goal_ != GradientBy::inputs; ++id) {
    const Node& node = network_.nodes()[id];
    if (node.has_weights()) delta_of(node);
    if (node.as<node::HashGrid>()) grid_.delta = graph_.as_rows(values_[gradient_of(id)].tensor);
  }
  const NodeId by_inputs = gradient_of(Network::kInput);
  return by_inputs == kNoNode ? kNoTensor : graph_.laid_out(values_[by_inputs].tensor, {}, "input_gradient");
}

}  // namespace sprintnn
