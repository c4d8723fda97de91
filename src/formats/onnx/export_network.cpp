#include "formats/onnx/export_network.hpp"

#include <array>
#include <numbers>

#include "formats/onnx/export_expression.hpp"
#include "formats/onnx/export_grid.hpp"
#include "formats/onnx/traced.hpp"

namespace sprintnn::onnx {
namespace {

/// ONNX's own operator where it has one, or the spelling that runtimes fuse. Otherwise our formula.
std::string write_function(GraphWriter& writer, const UnaryFunction& function, const std::string& z) {
  using enum UnaryFunction::Kind;
  const auto times = [&](const std::string& x, float factor) {
    return writer.node("Mul", {x, writer.number(factor)});
  };
  const auto [first, second] = function.arguments;
  switch (function.kind) {
    case expression:
      return write_expression(writer, function.user->value, z);
    case relu:
      return writer.node("Relu", {z});
    case leaky_relu:
      return writer.node("LeakyRelu", {z}, {{"alpha", 0.01F}});
    case prelu:
      return writer.node("LeakyRelu", {z}, {{"alpha", first}});
    case tanh:
      return writer.node("Tanh", {z});
    case sine:
      return writer.node("Sin", {z});
    case scaled_tanh:
      return times(writer.node("Tanh", {times(z, 2.0F / 3)}), 1.7159F);
    case sigmoid:
      return writer.node("Sigmoid", {z});
    case gelu: {
      const std::string gate =
          writer.node("Erf", {writer.node("Div", {z, writer.number(std::numbers::sqrt2_v<float>)})});
      return times(writer.node("Mul", {z, writer.node("Add", {gate, writer.number(1)})}), 0.5F);
    }
    case silu:
      return writer.node("Mul", {z, writer.node("Sigmoid", {z})});
    case softplus:
      return writer.node("Softplus", {z});
    case elu:
      return writer.node("Elu", {z});
    case selu:
      return writer.node("Selu", {z});
    case hardswish:
      return writer.node("HardSwish", {z});
    case exp:
      return writer.node("Exp", {z});
    case log:
      return writer.node("Log", {z});
    case erf:
      return writer.node("Erf", {z});
    case clamp:
      return writer.node("Clip", {z, writer.number(first), writer.number(second)});
    default:
      return traced_function(writer, function, z);
  }
}

std::vector<Attribute> window_attributes(const Window& window) {
  const Slide& y = window.y;
  const Slide& x = window.x;
  return {{"kernel_shape", Sizes{y.size, x.size}},
          {"strides", Sizes{y.stride, x.stride}},
          {"pads", Sizes{y.pad_before, x.pad_before, y.pad_after, x.pad_after}}};
}

/// A row is a matrix in the graph, and maps have four axes.
class NodeWriter {
 public:
  NodeWriter(GraphWriter& writer, const Network& network, std::string prefix, std::string inputs)
      : writer_(writer), network_(network), prefix_(std::move(prefix)), inputs_(std::move(inputs)) {}

  std::string write_all() {
    for (const sprintnn::Node& next : network_.nodes()) {
      current_ = &next;
      values_.push_back(std::visit([&](const auto& op) { return write(op); }, next.op));
      rows_.push_back(next.shape.holds_maps() ? "" : values_.back());
    }
    return as_row(network_.output());
  }

 private:
  std::string as_row(NodeId id) {
    if (rows_[id].empty()) rows_[id] = writer_.node("Flatten", {values_[id]});
    return rows_[id];
  }
  std::string as_maps(const std::string& value, const MapShape& maps) {
    return writer_.node("Reshape", {value, writer_.integers({0, maps.channels, maps.height, maps.width})});
  }
  std::string operand() { return values_[current_->operands[0]]; }
  std::string row_operand() { return as_row(current_->operands[0]); }
  /// Both operands, as maps if the node gives maps.
  std::vector<std::string> two_operands() {
    const auto one = [&](NodeId id) { return current_->shape.holds_maps() ? values_[id] : as_row(id); };
    return {one(current_->operands[0]), one(current_->operands[1])};
  }
  std::string parameter(int index) {
    return prefix_ + network_.parameters()[current_->parameter + index].name;
  }

  std::string write(const node::Input& /*op*/) { return inputs_; }
  std::string write(const node::Dropout& /*op*/) { return operand(); }
  std::string write(const node::Activate& op) { return write_function(writer_, op.function, operand()); }

  std::string write(const node::Constant& op) {
    const std::string rows = writer_.node("Shape", {inputs_}, {{"end", 1}});
    const std::string shape =
        writer_.node("Concat", {rows, writer_.integers({op.values.size})}, {{"axis", 0}});
    const std::string repeated = writer_.node("Expand", {parameter(0), shape});
    return op.values.holds_maps() ? as_maps(repeated, op.values.maps) : repeated;
  }

  std::string write(const node::Dense& /*op*/) {
    return writer_.node("Gemm", {row_operand(), parameter(0), parameter(1)}, {{"transB", 1}});
  }

  std::string write(const node::Periodic& op) {
    Sizes sources;
    std::vector<float> is_wave;
    for (int output = 0; output < op.columns.outputs(); ++output) {
      sources.push_back(op.columns.source(output));
      is_wave.push_back(op.columns.is_wave(output) ? 1 : 0);
    }
    const auto weights = [&](Index column) {
      return writer_.node("Transpose", {writer_.columns(parameter(0), {column})});
    };
    return traced_periodic(writer_, {writer_.floats(is_wave), writer_.columns(operand(), sources), weights(0),
                                     weights(1), parameter(1)});
  }

  std::string write(const node::HashGrid& op) {
    return write_grid(writer_, op.grid, parameter(0), operand());
  }

  std::string write(const node::Convolution& op) {
    std::vector<Attribute> attributes = window_attributes(op.window);
    attributes.push_back({"dilations", Sizes{op.window.y.dilation, op.window.x.dilation}});
    return writer_.node("Conv", {operand(), parameter(0), parameter(1)}, attributes);
  }

  std::string write(const node::Pool& op) {
    std::vector<Attribute> attributes = window_attributes(op.window);
    if (!op.maximum) attributes.push_back({"count_include_pad", op.window.counts_padding ? 1 : 0});
    return writer_.node(op.maximum ? "MaxPool" : "AveragePool", {operand()}, attributes);
  }

  std::string write(const node::Normalize& /*op*/) {
    return writer_.node("LayerNormalization",
                        {row_operand(), writer_.floats(std::vector(current_->shape.size, 1.0F))},
                        {{"axis", -1}, {"epsilon", 1e-5F}});
  }

  std::string write(const node::Combine& op) {
    constexpr std::array kOperators{"Add", "Sub", "Mul", "Div", "Min", "Max", "Greater"};
    static_assert(kOperators.size() == kNames<BinaryFunction>.size());
    std::vector<std::string> operands = two_operands();
    // Broadcasting repeats one constant for each row.
    for (const int side : {1, 0}) {
      const sprintnn::Node& read = network_.nodes()[current_->operands[side]];
      if (read.as<node::Constant>() == nullptr) continue;
      operands[side] = prefix_ + network_.parameters()[read.parameter].name;
      if (const auto [channels, height, width] = current_->shape.maps; channels > 0)
        operands[side] =
            writer_.node("Reshape", {operands[side], writer_.integers({1, channels, height, width})});
      break;
    }
    std::string result = writer_.node(kOperators.at(static_cast<std::size_t>(op.function)), operands);
    if (op.function != BinaryFunction::greater) return result;
    return writer_.cast(result, proto::TensorProto::FLOAT);
  }

  std::string write(const node::Concatenate& /*op*/) { return writer_.joined(two_operands()); }

  std::string write(const node::Slice& op) {
    return writer_.node("Slice", {row_operand(), writer_.integers({op.first}),
                                  writer_.integers({op.first + op.count}), writer_.integers({1})});
  }

  std::string write(const node::Reshape& op) {
    return op.maps.empty() ? row_operand() : as_maps(operand(), op.maps);
  }

  GraphWriter& writer_;
  const Network& network_;
  std::string prefix_;
  std::string inputs_;
  const sprintnn::Node* current_ = nullptr;
  /// Each node's value in its own shape, and as a row once it has been needed so.
  std::vector<std::string> values_;
  std::vector<std::string> rows_;
};

}  // namespace

std::string write_nodes(GraphWriter& writer, const Network& network, const std::string& prefix,
                        const std::string& inputs) {
  return NodeWriter(writer, network, prefix, inputs).write_all();
}

}  // namespace sprintnn::onnx
