// The kernels for a network's own nodes.
#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "step/node_lowering.hpp"

namespace sprintnn {
namespace {

/// What an operation does to each element once it has computed it.
struct Epilogue {
  UnaryFunction& activation;
  float& dropout;
  TensorId& slope;
  TensorId output;
};

std::optional<Epilogue> epilogue_of(Kernel& kernel) {
  return std::visit(
      [](auto& operation) -> std::optional<Epilogue> {
        if constexpr (requires { operation.dropout; })
          return Epilogue{operation.activation, operation.dropout, operation.slope, operation.output};
        return std::nullopt;
      },
      kernel.operation);
}

int layers_before(const Network& network, NodeId end) {
  return static_cast<int>(std::ranges::count_if(std::span(network.nodes()).first(end),
                                                [](const Node& node) { return node.layer >= 0; }));
}

}  // namespace

NodeLowering::Value NodeLowering::lower(const node::Constant& /*constant*/, const Node& node) {
  const TensorId result = graph_.add_rows(numbered("constant"), node.shape.size);
  graph_.add_row_kernel("fill_" + graph_.tensor(result).name,
                        op::Constant{network_.parameters()[node.parameter].offset, result}, {}, result);
  return {result};
}

NodeLowering::Value NodeLowering::lower(const node::Dense& dense, const Node& node) {
  layer_ = node.layer;
  LayerTensors& own = layers_[layer_];
  own.input = graph_.as_rows(operand(node).tensor);
  const TensorId output = graph_.add_rows(numbered("output"), dense.units);
  graph_
      .add_row_kernel(numbered("forward"),
                      op::Dense{layer_, Activation::identity, 0, own.input, output, kNoTensor},
                      {whole_rows_of(own.input), {own.weights, Axis::columns, Axis::all}}, output)
      .depth = graph_.shapes().layers[layer_].inputs;
  return just_written(output);
}

NodeLowering::Value NodeLowering::lower(const node::Periodic& /*periodic*/, const Node& node) {
  layer_ = node.layer;
  LayerTensors& own = layers_[layer_];
  own.input = operand(node).tensor;
  const TensorId output = graph_.add_rows(numbered("output"), node.shape.size);
  graph_.add_row_kernel(numbered("periodic"), op::Periodic{layer_, own.input, output},
                        {whole_rows_of(own.input), {own.weights, Axis::columns, Axis::all}}, output);
  return {output};
}

/// A tile stands for each level of the table, whatever its size.
NodeLowering::Value NodeLowering::lower(const node::HashGrid& hash_grid, const Node& node) {
  const GridShape& grid = hash_grid.grid;
  grid_.weights = graph_.add_tensor(
      {.name = "grid", .rows = Index{grid.level_count()} * kTile, .columns = kTile, .persistent = true});
  grid_.input = operand(node).tensor;
  const TensorId output = graph_.add_rows("encoded", node.shape.size);
  graph_.add_map_kernel("encode", op::Grid{grid_.input, output}, {grid_.input, grid_.weights}, output).depth =
      Index{kTile} * grid.corners();
  return {output};
}

NodeLowering::Value NodeLowering::lower(const node::Pool& /*pool*/, const Node& node) {
  const Value value = operand(node);
  if (goal_ || value.open_writer == kNoKernel) return slide_window(node);
  Kernel& kernel = graph_.kernel(value.open_writer);
  auto* const slide = std::get_if<op::SlideWindow>(&kernel.operation);
  const std::vector<LayerShape>& layers = graph_.shapes().layers;
  const LayerShape& pool = layers[node.layer];
  if (slide == nullptr || slide->dropout > 0 || layers[slide->layer].gives != pool.reads ||
      !choices_.fuses_pooling(layers[slide->layer], pool))
    return slide_window(node);
  slide->pool = layer_ = node.layer;
  Tensor& output = graph_.tensor(value.tensor);
  output.maps = pool.gives;
  output.columns = kernel.columns = pool.gives.size();
  kernel.depth *= pool.window.taps();
  kernel.name += "_" + numbered("pool");
  graph_.rename(value.tensor, numbered("output"));
  // The kernel's activation comes before the pooling, so it can take on no later one.
  return {value.tensor};
}

NodeLowering::Value NodeLowering::slide_window(const Node& node) {
  layer_ = node.layer;
  const LayerShape& shape = graph_.shapes().layers[layer_];
  LayerTensors& own = layers_[layer_];
  const TensorId input = own.input = graph_.laid_out(operand(node).tensor, shape.reads, "pictures");
  if (const MapShape padded = shape.window.padded(shape.reads);
      shape.has_weights() && padded != shape.reads && !choices_.pads_itself(shape)) {
    own.input = graph_.add_maps(numbered("padded"), padded);
    graph_.add_map_kernel(numbered("pad"), op::Pad{layer_, input, own.input}, {input}, own.input);
  }
  const TensorId output = graph_.add_maps(numbered("output"), shape.gives);
  const op::SlideWindow slide{layer_, Activation::identity, 0, own.input, output, kNoTensor};
  graph_
      .add_map_kernel(numbered(shape.has_weights() ? "convolve" : "pool"), slide, {own.input, own.weights},
                      output)
      .depth = shape.has_weights() ? shape.inputs : shape.window.taps();
  return just_written(output);
}

NodeLowering::Value NodeLowering::lower(const node::Activate& activate, const NodeBase& node) {
  Value value = operand(node);
  const auto epilogue =
      value.open_writer == kNoKernel ? std::nullopt : epilogue_of(graph_.kernel(value.open_writer));
  // Only `op::Activate` keeps what is not finite out of the padding rows.
  if (epilogue && epilogue->activation == Activation::identity && epilogue->dropout == 0 &&
      activate.function.is_finite_at_zero()) {
    epilogue->activation = activate.function;
  } else {
    value = add_activation(value.tensor, activate.function);
  }
  keep_slope(value.open_writer);
  return value;
}

NodeLowering::Value NodeLowering::lower(const node::Dropout& dropout, const Node& node) {
  Value value = operand(node);
  if (!drops_ || dropout.share == 0) return value;
  const auto epilogue =
      value.open_writer == kNoKernel ? std::nullopt : epilogue_of(graph_.kernel(value.open_writer));
  if (!epilogue || epilogue->dropout > 0) value = add_activation(value.tensor, Activation::identity);
  epilogue_of(graph_.kernel(value.open_writer)).value().dropout = dropout.share;
  keep_slope(value.open_writer);
  return value;
}

NodeLowering::Value NodeLowering::add_activation(TensorId input, const UnaryFunction& function) {
  const TensorId output = graph_.add_like(numbered("activated"), input);
  // The layers' numbers are the dropout streams below this one.
  const int stream = network_.depth() + current();
  graph_.add_elementwise_kernel(numbered("activate"),
                                op::Activate{stream, function, 0, input, output, kNoTensor}, {input}, output);
  return just_written(output);
}

/// A kernel has one slope for its activation and its dropout together, which the first of those nodes keeps.
void NodeLowering::keep_slope(KernelId writer) {
  const Epilogue epilogue = epilogue_of(graph_.kernel(writer)).value();
  if (in_backward_pass() || gradient_of(current()) == kNoNode || epilogue.slope != kNoTensor) return;
  epilogue.slope = graph_.add_like(numbered("slope"), epilogue.output);
  graph_.kernel(writer).writes.push_back({epilogue.slope});
  slopes_[current()] = {epilogue.slope, writer};
}

NodeLowering::Value NodeLowering::lower(const node::Normalize& /*normalize*/, const Node& node) {
  layer_ = layers_before(network_, current());
  const TensorId input = graph_.as_rows(operand(node).tensor);
  const TensorId output = graph_.add_like(numbered("normalized"), input);
  graph_.add_row_kernel(numbered("normalize"), op::Normalize{input, output}, {{input}}, output).whole_rows =
      true;
  return {output};
}

NodeLowering::Value NodeLowering::lower(const node::Combine& combine, const NodeBase& node) {
  const TensorId left = operand(node, 0).tensor;
  const TensorId right = operand(node, 1).tensor;
  // It works on maps only if that spares a change of layout.
  const MapShape& maps = node.shape.maps;
  const MapShape layout =
      graph_.tensor(left).maps == maps || graph_.tensor(right).maps == maps ? maps : MapShape{};
  const char* const copy = layout.empty() ? "flat" : "pictures";
  const TensorId first = graph_.laid_out(left, layout, copy);
  const TensorId second = graph_.laid_out(right, layout, copy);
  const char* const role = combine.function != BinaryFunction::add ? "combined"
                           : in_backward_pass()                    ? "joined"
                                                                   : "sum";
  return add_combination(combine.function, first, second, numbered(role));
}

NodeLowering::Value NodeLowering::add_combination(BinaryFunction function, TensorId left, TensorId right,
                                                  const std::string& name) {
  const TensorId result = graph_.add_like(name, left);
  graph_.add_elementwise_kernel(fmt::format("{}_{}", name_of(function), graph_.tensor(result).name),
                                op::Combine{function, left, right, result}, {left, right}, result);
  return {result};
}

NodeLowering::Value NodeLowering::lower(const node::Concatenate& /*concatenate*/, const Node& node) {
  const TensorId left = graph_.as_rows(operand(node, 0).tensor);
  const TensorId right = graph_.as_rows(operand(node, 1).tensor);
  const auto split = static_cast<int>(graph_.tensor(left).columns);
  return copy_columns(numbered("concatenated"), {left, 0, 0, split},
                      {right, 0, split, static_cast<int>(node.shape.size) - split}, node.shape.size);
}

NodeLowering::Value NodeLowering::lower(const node::Slice& slice, const NodeBase& node) {
  return copy_columns(numbered("slice"), {graph_.as_rows(operand(node).tensor), slice.first, 0, slice.count},
                      {}, slice.count);
}

NodeLowering::Value NodeLowering::copy_columns(const std::string& name, const op::ColumnRun& first,
                                               const op::ColumnRun& second, Index columns) {
  const TensorId result = graph_.add_rows(name, columns);
  Kernel& kernel =
      graph_.add_row_kernel("copy_" + graph_.tensor(result).name, op::CopyColumns{first, second, result},
                            {whole_rows_of(first.tensor)}, result);
  if (second.tensor != kNoTensor) kernel.reads.push_back(whole_rows_of(second.tensor));
  return {result};
}

}  // namespace sprintnn
