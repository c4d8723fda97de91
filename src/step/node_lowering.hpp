// Turns nodes into kernels, one node at a time and in their order. An activation, a dropout or a product with
// a slope is fused into the kernel that wrote its operand, if nothing else reads that operand.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "net/reverse.hpp"
#include "step/graph_builder.hpp"
#include "step/lowering_choices.hpp"
#include "step/weight_updates.hpp"

namespace sprintnn {

class NodeLowering {
 public:
  /// `weights` has a tensor for each layer. Without a goal there is no backward pass.
  NodeLowering(const Network& network, std::optional<GradientBy> goal, bool drops, GraphBuilder& graph,
               const std::vector<TensorId>& weights, const LoweringChoices& choices);

  /// Returns the outputs, as rows.
  TensorId forward(TensorId inputs);
  /// `seed` is the gradient by the outputs. Returns that by the inputs, as rows, if anything needs it. In
  /// training it may leave out the inputs after the embeddings.
  TensorId backward(TensorId seed);

  /// After both passes: what each layer's update reads.
  [[nodiscard]] const std::vector<LayerTensors>& layers() const { return layers_; }
  [[nodiscard]] const LayerTensors& grid() const { return grid_; }

 private:
  static constexpr KernelId kNoKernel = -1;

  /// A tensor's layout need not be that of its node's shape: it is changed only for a kernel that needs it
  /// so.
  struct Value {
    TensorId tensor = kNoTensor;
    /// The kernel that writes it, if that may still be changed to write something else there.
    KernelId open_writer = kNoKernel;
  };

  /// What the kernel of an activation or a dropout left for the backward pass.
  struct KeptSlope {
    TensorId tensor = kNoTensor;
    KernelId writer = kNoKernel;
  };

  template <class AnyNode>
  void lower_node(const AnyNode& node);

  // In lower_forward.cpp; the backward pass uses the last three too.
  [[nodiscard]] Value lower(const node::Input& /*input*/, const Node& /*node*/) const { return {inputs_}; }
  Value lower(const node::Constant& constant, const Node& node);
  Value lower(const node::Dense& dense, const Node& node);
  Value lower(const node::Periodic& periodic, const Node& node);
  Value lower(const node::HashGrid& hash_grid, const Node& node);
  Value lower(const node::Convolution& /*convolution*/, const Node& node) { return slide_window(node); }
  Value lower(const node::Pool& pool, const Node& node);
  Value lower(const node::Dropout& dropout, const Node& node);
  Value lower(const node::Normalize& normalize, const Node& node);
  Value lower(const node::Concatenate& concatenate, const Node& node);
  [[nodiscard]] Value lower(const node::Reshape& /*reshape*/, const Node& node) const {
    return operand(node);
  }
  Value lower(const node::Activate& activate, const NodeBase& node);
  Value lower(const node::Combine& combine, const NodeBase& node);
  Value lower(const node::Slice& slice, const NodeBase& node);
  Value slide_window(const Node& node);
  Value add_activation(TensorId input, const UnaryFunction& function);
  void keep_slope(KernelId writer);
  Value add_combination(BinaryFunction function, TensorId left, TensorId right, const std::string& name);
  Value copy_columns(const std::string& name, const op::ColumnRun& first, const op::ColumnRun& second,
                     Index columns);

  // In lower_backward.cpp.
  [[nodiscard]] Value lower(const backward::Seed& /*seed*/, const NodeBase& /*node*/) const {
    return {seed_};
  }
  Value lower(const backward::ThroughDense& through, const NodeBase& node);
  Value lower(const backward::ThroughPeriodic& through, const NodeBase& node);
  Value lower(const backward::ThroughGrid& through, const NodeBase& node);
  Value lower(const backward::ThroughWindow& through, const NodeBase& node);
  Value lower(const backward::ThroughNormalize& through, const NodeBase& node);
  Value lower(const backward::TimesSlope& times, const NodeBase& node);
  Value lower(const backward::PadWithZeros& pad, const NodeBase& node);
  bool fuse_slope(Kernel& kernel, const KeptSlope& kept);
  op::Slope slope_to_fuse(const KeptSlope& kept);
  TensorId delta_of(const Node& layer);
  TensorId add_returned_rows(const NodeBase& node);

  [[nodiscard]] Value operand(const NodeBase& node, int index = 0) const {
    return values_[node.operands[index]];
  }
  [[nodiscard]] Value just_written(TensorId tensor) const { return {tensor, graph_.last_kernel()}; }
  [[nodiscard]] NodeId current() const { return static_cast<NodeId>(values_.size()); }
  [[nodiscard]] bool in_backward_pass() const { return current() > network_.output(); }
  /// Such as "output3": tensors and kernels are named for the layer that they belong to, or come after.
  [[nodiscard]] std::string numbered(const char* role) const { return role + std::to_string(layer_); }
  [[nodiscard]] NodeId gradient_of(NodeId node) const { return goal_ ? pass_.gradients[node] : kNoNode; }

  const Network& network_;
  std::optional<GradientBy> goal_;
  bool drops_;
  GraphBuilder& graph_;
  LoweringChoices choices_;
  BackwardPass pass_;
  std::vector<int> readers_;       ///< By node, of both passes.
  std::vector<Value> values_;      ///< By node, as far as they are lowered.
  std::vector<KeptSlope> slopes_;  ///< By the network's node.
  std::vector<LayerTensors> layers_;
  LayerTensors grid_;
  TensorId inputs_ = kNoTensor;
  TensorId seed_ = kNoTensor;
  int layer_ = 0;
};

}  // namespace sprintnn
