// The kernels for the nodes that only a backward pass has.
#include "core/overloaded.hpp"
#include "step/node_lowering.hpp"

namespace sprintnn {

/// A layer's delta is the gradient by its sums, before the activation, in the layout of its output.
TensorId NodeLowering::delta_of(const Node& layer) {
  LayerTensors& own = layers_[layer.layer];
  if (own.delta != kNoTensor) return own.delta;
  const std::string name = "delta" + std::to_string(layer.layer);
  const NodeId gradient = gradient_of(static_cast<NodeId>(&layer - network_.nodes().data()));
  own.delta = graph_.laid_out(values_[gradient].tensor, layer.shape.maps, name);
  const bool is_callers = own.delta == seed_ && goal_ == GradientBy::inputs;
  if (!is_callers) graph_.rename(own.delta, name);
  return own.delta;
}

TensorId NodeLowering::add_returned_rows(const NodeBase& node) {
  const bool only_for_embeddings = goal_ == GradientBy::parameters &&
                                   current() == gradient_of(Network::kInput) && readers_[current()] == 1;
  return graph_.add_rows(numbered("returned"),
                         only_for_embeddings ? network_.embedded_inputs() : node.shape.size);
}

NodeLowering::Value NodeLowering::lower(const backward::ThroughPeriodic& through, const NodeBase& node) {
  const Node& periodic = network_.nodes()[through.of];
  layer_ = periodic.layer;
  const TensorId delta = delta_of(periodic);
  const LayerTensors& own = layers_[layer_];
  const TensorId result = add_returned_rows(node);
  graph_.add_row_kernel(numbered("backward"), op::PeriodicBackward{layer_, own.input, delta, result},
                        {whole_rows_of(own.input), whole_rows_of(delta), {own.weights, Axis::all, Axis::all}},
                        result);
  return {result};
}

NodeLowering::Value NodeLowering::lower(const backward::ThroughGrid& /*through*/, const NodeBase& node) {
  const TensorId delta = graph_.as_rows(operand(node).tensor);
  const TensorId result = graph_.add_like("point_gradient", grid_.input);
  graph_.add_map_kernel("backward_grid", op::GridBackward{grid_.input, delta, result},
                        {grid_.input, delta, grid_.weights}, result);
  return {result};
}

NodeLowering::Value NodeLowering::lower(const backward::ThroughDense& through, const NodeBase& node) {
  const Node& dense = network_.nodes()[through.of];
  layer_ = dense.layer;
  const TensorId delta = delta_of(dense);
  const TensorId result = add_returned_rows(node);
  graph_
      .add_row_kernel(numbered("backward"), op::DenseBackward{layer_, 1, delta, kNoTensor, result},
                      {whole_rows_of(delta), {layers_[layer_].weights, Axis::all, Axis::columns}}, result)
      .depth = dense.shape.size;
  return just_written(result);
}

NodeLowering::Value NodeLowering::lower(const backward::ThroughWindow& through, const NodeBase& /*node*/) {
  const Node& window = network_.nodes()[through.of];
  layer_ = window.layer;
  const LayerShape& shape = graph_.shapes().layers[layer_];
  const LayerTensors& own = layers_[layer_];
  const TensorId delta = delta_of(window);
  const TensorId returned = graph_.add_like(numbered("returned"), own.input);
  const op::SlideWindowBackward slide{layer_, shape.kind == LayerKind::max_pool ? own.input : kNoTensor,
                                      delta, returned};
  const Index terms = shape.gives.size() * (shape.has_weights() ? shape.inputs : shape.window.taps());
  graph_.add_map_kernel(numbered("backward"), slide, {delta, own.weights, slide.input}, returned).depth =
      ceil_div(terms, graph_.tensor(returned).columns);
  if (graph_.tensor(returned).maps == shape.reads) return just_written(returned);
  const TensorId cropped = graph_.add_maps(numbered("cropped"), shape.reads);
  graph_.add_map_kernel(numbered("crop"), op::Pad{layer_, returned, cropped}, {returned}, cropped);
  return just_written(cropped);
}

NodeLowering::Value NodeLowering::lower(const backward::ThroughNormalize& through, const NodeBase& node) {
  const TensorId input = graph_.as_rows(operand(network_.nodes()[through.of]).tensor);
  const TensorId delta = graph_.as_rows(operand(node).tensor);
  const TensorId result = graph_.add_like(numbered("denormalized"), input);
  graph_
      .add_row_kernel(numbered("normalize_back"), op::NormalizeBackward{input, delta, result},
                      {{input}, {delta}}, result)
      .whole_rows = true;
  return {result};
}

NodeLowering::Value NodeLowering::lower(const backward::TimesSlope& times, const NodeBase& node) {
  const Value gradient = operand(node);
  const KeptSlope& kept = slopes_[times.of];
  if (kept.tensor == kNoTensor) return gradient;
  const MapShape maps = graph_.tensor(kept.tensor).maps;
  const std::string name = std::visit(
      [](const auto& writer) -> std::string {
        if constexpr (requires { writer.layer; }) return "delta" + std::to_string(writer.layer);
        return "sloped";
      },
      graph_.kernel(kept.writer).operation);
  const bool same_layout = graph_.tensor(gradient.tensor).maps == maps;
  if (same_layout && gradient.open_writer != kNoKernel &&
      fuse_slope(graph_.kernel(gradient.open_writer), kept))
    return {gradient.tensor};
  if (!same_layout && !maps.empty())
    return {graph_.relayout(graph_.as_rows(gradient.tensor), maps, name, slope_to_fuse(kept))};
  return add_combination(BinaryFunction::multiply, graph_.laid_out(gradient.tensor, maps, "flat"),
                         kept.tensor, name);
}

bool NodeLowering::fuse_slope(Kernel& kernel, const KeptSlope& kept) {
  const auto on_maps = [&](op::Slope& slope) {
    slope = slope_to_fuse(kept);
    kernel.reads.push_back(whole_rows_of(kept.tensor));
    return true;
  };
  return std::visit(
      Overloaded{[&](op::DenseBackward& product) {
                   product.gate = slope_to_fuse(kept).gate;
                   product.slope = kept.tensor;
                   kernel.reads.push_back({kept.tensor});
                   return true;
                 },
                 [&](op::SlideWindowBackward& slide) { return on_maps(slide.slope); },
                 [&](op::Pad& crop) { return on_maps(crop.slope); }, [](auto&) { return false; }},
      kernel.operation);
}

/// A kernel that applies a slope itself can also tell a layer's ReLU slope from that layer's output, so the
/// planner may choose not to store it.
op::Slope NodeLowering::slope_to_fuse(const KeptSlope& kept) {
  return std::visit(
      [&](const auto& writer) -> op::Slope {
        if constexpr (requires {
                        writer.layer;
                        writer.activation;
                      }) {
          if (writer.activation == Activation::relu)
            graph_.tensor(kept.tensor).derivable_from = writer.output;
          return {kept.tensor, 1 / (1 - writer.dropout)};
        }
        return {kept.tensor};
      },
      graph_.kernel(kept.writer).operation);
}

NodeLowering::Value NodeLowering::lower(const backward::PadWithZeros& pad, const NodeBase& node) {
  const TensorId gradient = graph_.as_rows(operand(node).tensor);
  return copy_columns(numbered("widened"),
                      {gradient, 0, pad.before, static_cast<int>(graph_.tensor(gradient).columns)}, {},
                      node.shape.size);
}

}  // namespace sprintnn
