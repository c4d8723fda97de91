// The backward pass of a network, as more nodes. One walk from the output to the input makes them, by asking
// each node for its derivative rule.
#pragma once

#include <variant>
#include <vector>

#include "net/network.hpp"

namespace sprintnn {

/// What only a backward pass needs. `of` is the network's node whose operand gets the gradient.
namespace backward {

/// The gradient by the network's output, which a loss or the caller supplies.
struct Seed {};

/// The product with a dense layer's transposed weights.
struct ThroughDense {
  NodeId of;
};

/// The transpose of a convolution, or of a pooling's choice or average.
struct ThroughWindow {
  NodeId of;
};

struct ThroughPeriodic {
  NodeId of;
};

struct ThroughGrid {
  NodeId of;
};

struct ThroughNormalize {
  NodeId of;
};

/// The product with the slope, or derivative, that an activation or a dropout had at each element.
struct TimesSlope {
  NodeId of;
};

/// Puts `before` zeros before its operand, and zeros after it.
struct PadWithZeros {
  int before;
};

}  // namespace backward

struct GradientNode : NodeBase {
  using Op =
      std::variant<backward::Seed, backward::ThroughDense, backward::ThroughWindow,
                   backward::ThroughNormalize, backward::ThroughPeriodic, backward::ThroughGrid,
                   backward::TimesSlope, backward::PadWithZeros, node::Activate, node::Combine, node::Slice>;
  Op op;
};

struct BackwardPass {
  /// Their numbers go on from those of the network's nodes, which they may read too.
  std::vector<GradientNode> nodes;
  /// For each of the network's nodes, the gradient by its value, or `kNoNode` if nothing needs that. A
  /// layer's weights get their gradient from this and from the layer's operand.
  std::vector<NodeId> gradients;
};

enum class GradientBy { parameters, inputs, both };

BackwardPass reverse(const Network& network, GradientBy goal);

/// What a derivative rule sees: one node of the network, and one operand of it.
class ReverseWalk {
 public:
  explicit ReverseWalk(const Network& network) : network_(network) {}

  BackwardPass run(GradientBy goal) &&;

  [[nodiscard]] NodeId node() const { return node_; }
  /// The gradient by that node's value.
  [[nodiscard]] NodeId gradient() const { return pass_.gradients[node_]; }
  [[nodiscard]] NodeId operand(int index) const { return network_.nodes()[node_].operands[index]; }
  [[nodiscard]] int operand_size(int index) const {
    return static_cast<int>(network_.shape(operand(index)).size);
  }

  /// Adds a node to the backward pass, with the shape of the operand whose gradient is being made.
  NodeId add(const GradientNode::Op& op, std::vector<NodeId> operands);
  NodeId combine(BinaryFunction function, NodeId left, NodeId right) {
    return add(node::Combine{function}, {left, right});
  }

 private:
  void pass_on(int index);

  const Network& network_;
  BackwardPass pass_;
  NodeId node_ = kNoNode;
  Shape shape_;
};

}  // namespace sprintnn
