#include "net/layer_chain.hpp"

namespace sprintnn {
namespace {

/// Steps through the nodes for as long as each reads the one before it.
class ChainCursor {
 public:
  explicit ChainCursor(const Network& network) : network_(network) {}

  [[nodiscard]] NodeId at() const { return at_; }

  /// Moves to the next node if it is of that kind. A node of two operands must have `other` as its first.
  template <class Kind>
  const Kind* take(NodeId other = kNoNode) {
    if (at_ == network_.output()) return nullptr;
    const Node& next = network_.nodes()[at_ + 1];
    const Kind* const kind = next.as<Kind>();
    if (kind == nullptr || next.operands != (other == kNoNode ? std::vector{at_} : std::vector{other, at_}))
      return nullptr;
    ++at_;
    return kind;
  }

 private:
  const Network& network_;
  NodeId at_ = Network::kInput;
};

std::optional<ChainLink> take_link(ChainCursor& cursor) {
  const NodeId input = cursor.at();
  ChainLink link{.normalize = cursor.take<node::Normalize>() != nullptr};
  const bool dense = cursor.take<node::Dense>() != nullptr;
  if (!dense && (link.normalize || !(cursor.take<node::Convolution>() || cursor.take<node::Pool>())))
    return std::nullopt;
  link.layer = cursor.at();
  if (const auto* activate = cursor.take<node::Activate>()) {
    link.activation = activate->function;
    if (!link.activation.is_activation() || link.activation == Activation::identity) return std::nullopt;
  }
  if (const auto* dropout = cursor.take<node::Dropout>()) {
    link.dropout = dropout->share;
    if (link.dropout == 0) return std::nullopt;
  }
  if (const auto* combine = cursor.take<node::Combine>(input)) {
    if (!dense || combine->function != BinaryFunction::add) return std::nullopt;
    link.residual = true;
  }
  return link;
}

}  // namespace

std::optional<std::vector<ChainLink>> as_layer_chain(const Network& network) {
  ChainCursor cursor(network);
  const auto* reshape = cursor.take<node::Reshape>();
  if (reshape != nullptr && (reshape->maps != network.picture() || !network.has_windows()))
    return std::nullopt;
  std::vector<ChainLink> links;
  while (links.empty() || cursor.at() < network.output()) {
    const std::optional<ChainLink> link = take_link(cursor);
    if (!link) return std::nullopt;
    links.push_back(*link);
  }
  return links;
}

}  // namespace sprintnn
