// One node of the graph as its operator sees it, and the operators that can be imported.
#pragma once

#include <map>
#include <optional>

#include "formats/onnx/tensor_reader.hpp"

namespace sprintnn::onnx {

/// What holds for the whole graph.
struct Context {
  TensorReader& tensors;
  Index opset = 0;
  double rows = kAnyRows;  ///< As the model declares them.
};

class Node {
 public:
  /// An input that is left out is null.
  Node(const proto::NodeProto& node, std::vector<const Value*> inputs, const Context& context, bool is_last)
      : node_(node), inputs_(std::move(inputs)), context_(context), is_last_(is_last) {}

  [[nodiscard]] const Context& context() const { return context_; }
  /// Whether its result only leaves the graph.
  [[nodiscard]] bool is_last() const { return is_last_; }
  [[nodiscard]] int inputs() const { return static_cast<int>(inputs_.size()); }
  [[nodiscard]] int outputs() const { return node_.output_size(); }
  [[nodiscard]] bool has_input(int index) const { return index < inputs() && inputs_[index] != nullptr; }

  // Each refuses an input that is not what it names.
  [[nodiscard]] const Value& any(int index) const;
  /// A constant of numbers, or a plain flow, which a softmax becomes.
  [[nodiscard]] const Value& input(int index) const;
  /// A plain flow of floats.
  [[nodiscard]] const Value& flow(int index) const;
  [[nodiscard]] const Value& constant(int index) const;
  /// Either of those two.
  [[nodiscard]] const Value& operand(int index) const {
    return any(index).is_flow() ? flow(index) : constant(index);
  }
  [[nodiscard]] Dims integers_in(int index) const;

  /// Null if the node has none of that name. One of another type is refused, since it would read as 0.
  const proto::AttributeProto* attribute(std::string_view name, proto::AttributeProto::AttributeType type);
  Index integer(std::string_view name, Index otherwise);
  double number(std::string_view name, double otherwise);
  std::string text(std::string_view name, std::string_view otherwise);
  Dims integers(std::string_view name, Dims otherwise = {});
  /// What older opsets give as an attribute and later ones as an input.
  Dims integers(std::string_view name, int index);
  double number(std::string_view name, int index, double otherwise);

  /// Refuses a node that `trains`, as one does before opset 7 unless it says otherwise.
  void require_evaluation_mode(bool trains);
  /// Refuses an attribute that the operator never asked for, since it may change the result.
  void check_attributes() const;

  /// An operator puts its outputs after the first here.
  std::vector<Value> further_outputs;

 private:
  const proto::NodeProto& node_;
  std::vector<const Value*> inputs_;
  const Context& context_;
  bool is_last_;
  std::set<std::string_view> asked_;
  mutable std::map<int, Value> computed_softmaxes_;
};

/// Clamped to a range in which sums cannot overflow. The open number of rows is refused.
Index to_integer(double number);

/// Each gives its node's first output.
using Operators = std::map<std::string, Value (*)(Node&), std::less<>>;
Operators shape_operators();
Operators arithmetic_operators();
Operators layer_operators();
Operators function_operators();
Operators reduction_operators();
Operators class_operators();

/// `label` with its classes renamed to the entries of `names`.
Value renamed_classes(const Value& label, const Value& names);

}  // namespace sprintnn::onnx
