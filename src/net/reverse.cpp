#include "net/reverse.hpp"

#include <algorithm>
#include <utility>

namespace sprintnn {
namespace {

/// For each node, whether its value depends on something that the gradient is taken by.
std::vector<bool> nodes_needing_gradients(const Network& network, GradientBy goal) {
  std::vector<bool> needs{goal != GradientBy::parameters || !network.embeddings().empty()};
  for (const Node& node : std::span(network.nodes()).subspan(1)) {
    const bool inherits =
        std::ranges::any_of(node.operands, [&](NodeId operand) -> bool { return needs[operand]; });
    needs.push_back(inherits || (goal != GradientBy::inputs && node.learns()));
  }
  return needs;
}

}  // namespace

BackwardPass ReverseWalk::run(GradientBy goal) && {
  const std::vector<bool> needs = nodes_needing_gradients(network_, goal);
  pass_.gradients.assign(network_.nodes().size(), kNoNode);
  shape_ = network_.shape(network_.output());
  const NodeId seed = add(backward::Seed{}, {});
  if (needs.back()) pass_.gradients.back() = seed;
  // Every reader of a node comes after it, so its gradient is complete by the time that the walk reaches it.
  for (node_ = network_.output(); node_ > Network::kInput; --node_) {
    if (gradient() == kNoNode) continue;
    for (int index = 0; index < std::ssize(network_.nodes()[node_].operands); ++index) {
      if (needs[operand(index)]) pass_on(index);
    }
  }
  return std::move(pass_);
}

void ReverseWalk::pass_on(int index) {
  shape_ = network_.shape(operand(index));
  const NodeId share = std::visit(
      [&]<class Kind>(const Kind& kind) {
        if constexpr (Kind::kOperands > 0) return kind.gradient(index, *this);
        return kNoNode;
      },
      network_.nodes()[node_].op);
  NodeId& sum = pass_.gradients[operand(index)];
  sum = sum == kNoNode ? share : combine(BinaryFunction::add, share, sum);
}

NodeId ReverseWalk::add(const GradientNode::Op& op, std::vector<NodeId> operands) {
  pass_.nodes.push_back({{std::move(operands), shape_}, op});
  return network_.output() + static_cast<NodeId>(pass_.nodes.size());
}

BackwardPass reverse(const Network& network, GradientBy goal) { return ReverseWalk(network).run(goal); }

}  // namespace sprintnn
