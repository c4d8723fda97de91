// The kernels of each kind of layer, forward and backward.
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "step/step_builder.hpp"

namespace sprintnn {
namespace {

Access whole_row(TensorId tensor) { return {tensor, Axis::rows, Axis::all}; }

}  // namespace

void StepBuilder::forward(Pass pass) {
  const auto holds_maps = [&] { return !graph_.tensors[latest_].maps.empty(); };
  for (int index = 0; index < network_.depth(); ++index) {
    const Layer& layer = network_.layers[index];
    if (layer.is_dense() && holds_maps()) latest_ = relayout("flat", latest_, {});
    if (!layer.is_dense() && !holds_maps()) latest_ = relayout("pictures", latest_, network_.picture);
    const float dropout = pass == Pass::training ? layer.dropout : 0;
    const bool hidden_dense = layer.is_dense() && index + 1 < network_.depth();
    const bool with_slope =
        pass != Pass::prediction && (hidden_dense || layer.activation != Activation::identity || dropout > 0);
    layers_[index].input = layers_[index].factor = latest_;
    layers_[index].slope.gate = 1 / (1 - dropout);
    if (layer.is_dense()) {
      dense_forward(index, with_slope, dropout);
    } else {
      window_forward(index, with_slope, dropout);
    }
  }
  if (holds_maps()) latest_ = relayout("flat", latest_, {});
}

void StepBuilder::dense_forward(int index, bool with_slope, float dropout) {
  const Layer& layer = network_.layers[index];
  LayerTensors& own = layers_[index];
  const int inputs = network_.shape(index).inputs;
  if (layer.normalize) {
    own.factor = add_rows(fmt::format("normalized{}", index), inputs);
    add_row_kernel(fmt::format("normalize{}", index), op::Normalize{own.input, own.factor}, {{own.input}},
                   own.factor)
        .whole_rows = true;
  }
  latest_ = add_rows(fmt::format("output{}", index), layer.units);
  if (with_slope) own.slope.tensor = add_rows(fmt::format("slope{}", index), layer.units);
  const op::Dense dense{index, layer.activation, dropout, own.factor, latest_, own.slope.tensor};
  Kernel& kernel = add_row_kernel(fmt::format("forward{}", index), dense,
                                  {whole_row(own.factor), {own.weights, Axis::columns, Axis::all}}, latest_);
  kernel.depth = inputs;
  if (with_slope) kernel.writes.push_back({own.slope.tensor});
  if (layer.residual) latest_ = combine(fmt::format("sum{}", index), false, own.input, latest_);
}

void StepBuilder::window_forward(int index, bool with_slope, float dropout) {
  const Layer& layer = network_.layers[index];
  const LayerShape shape = network_.shape(index);
  LayerTensors& own = layers_[index];
  if (const MapShape padded = layer.window.padded(shape.reads);
      layer.has_weights() && padded != shape.reads) {
    own.factor = add_maps(fmt::format("padded{}", index), padded);
    add_map_kernel(fmt::format("pad{}", index), op::Pad{index, own.input, own.factor}, {own.input},
                   own.factor);
  }
  latest_ = add_maps(fmt::format("output{}", index), shape.gives);
  if (with_slope) own.slope.tensor = add_maps(fmt::format("slope{}", index), shape.gives);
  const op::SlideWindow slide{index, layer.activation, dropout, own.factor, latest_, own.slope.tensor};
  Kernel& kernel = add_map_kernel(fmt::format("{}{}", layer.has_weights() ? "convolve" : "pool", index),
                                  slide, {own.factor, own.weights}, latest_);
  kernel.depth = layer.has_weights() ? shape.inputs : layer.window.taps();
  if (!with_slope) return;
  kernel.writes.push_back({own.slope.tensor});
  if (layer.activation == Activation::relu) graph_.tensors[own.slope.tensor].derivable_from = latest_;
}

void StepBuilder::start_backward(TensorId output_gradient) {
  const int last = network_.depth() - 1;
  LayerTensors& own = layers_[last];
  const std::string name = fmt::format("delta{}", last);
  own.delta = own.output_gradient = output_gradient;
  if (!network_.layers[last].is_dense()) {
    own.delta = relayout(name, output_gradient, network_.shape(last).gives, own.slope);
  } else if (own.slope.tensor != kNoTensor) {
    own.delta = combine(name, true, output_gradient, own.slope.tensor);
  }
}

TensorId StepBuilder::backward(int index) {
  return network_.layers[index].is_dense() ? dense_backward(index, network_.shape(index).inputs)
                                           : window_backward(index);
}

TensorId StepBuilder::dense_backward(int index, Index columns) {
  const Layer& layer = network_.layers[index];
  const LayerTensors& own = layers_[index];
  const Layer* const below = index > 0 ? &network_.layers[index - 1] : nullptr;
  const op::Slope slope = slope_below(index);
  const bool direct =
      !layer.normalize && !layer.residual && below != nullptr && below->is_dense() && !below->residual;
  const std::string delta_name = fmt::format("delta{}", index - 1);
  TensorId result = add_rows(direct ? delta_name : fmt::format("returned{}", index), columns);
  const op::DenseBackward product{index, slope.gate, own.delta, direct ? slope.tensor : kNoTensor, result};
  Kernel& kernel = add_row_kernel(fmt::format("backward{}", index), product,
                                  {whole_row(own.delta), {own.weights, Axis::all, Axis::columns}}, result);
  kernel.depth = layer.units;
  if (direct) {
    kernel.reads.push_back({slope.tensor});
    if (below->activation == Activation::relu) graph_.tensors[slope.tensor].derivable_from = own.input;
    return result;
  }
  if (layer.normalize) {
    const TensorId returned = std::exchange(result, add_rows(fmt::format("denormalized{}", index), columns));
    add_row_kernel(fmt::format("normalize_back{}", index), op::NormalizeBackward{own.input, returned, result},
                   {{own.input}, {returned}}, result)
        .whole_rows = true;
  }
  if (layer.residual) result = combine(fmt::format("joined{}", index), false, result, own.output_gradient);
  if (below == nullptr) return result;
  if (!below->is_dense()) return relayout(delta_name, result, network_.shape(index - 1).gives, slope);
  layers_[index - 1].output_gradient = result;
  return combine(delta_name, true, result, slope.tensor);
}

TensorId StepBuilder::window_backward(int index) {
  const Layer& layer = network_.layers[index];
  const LayerShape shape = network_.shape(index);
  const LayerTensors& own = layers_[index];
  const bool padded = own.factor != own.input;
  const op::Slope slope = slope_below(index);
  const std::string delta_name = index > 0 ? fmt::format("delta{}", index - 1) : "picture_gradient";
  const MapShape maps = graph_.tensors[own.factor].maps;
  const TensorId returned = add_maps(padded ? fmt::format("returned{}", index) : delta_name, maps);
  const op::SlideWindowBackward slide{index, layer.kind == LayerKind::max_pool ? own.input : kNoTensor,
                                      own.delta, returned, padded ? op::Slope{} : slope};
  const Index terms = shape.gives.size() * (layer.has_weights() ? shape.inputs : layer.window.taps());
  add_map_kernel(fmt::format("backward{}", index), slide,
                 {own.delta, own.weights, slide.input, slide.slope.tensor}, returned)
      .depth = ceil_div(terms, maps.size());
  if (!padded) return returned;
  const TensorId delta = add_maps(delta_name, shape.reads);
  add_map_kernel(fmt::format("crop{}", index), op::Pad{index, returned, delta, slope},
                 {returned, slope.tensor}, delta);
  return delta;
}

op::Slope StepBuilder::slope_below(int index) const {
  return index > 0 ? layers_[index - 1].slope : op::Slope{};
}

TensorId StepBuilder::combine(const std::string& name, bool multiply, TensorId left, TensorId right) {
  const TensorId result = add_rows(name, graph_.tensors[left].columns);
  add_row_kernel((multiply ? "multiply_" : "add_") + name,
                 op::Combine{multiply ? BinaryFunction::multiply : BinaryFunction::add, left, right, result},
                 {{left}, {right}}, result);
  return result;
}

TensorId StepBuilder::relayout(const std::string& name, TensorId input, const MapShape& maps,
                               op::Slope slope) {
  const TensorId result = maps.empty() ? add_rows(name, graph_.tensors[input].columns) : add_maps(name, maps);
  add_map_kernel("lay_out_" + name, op::Relayout{input, result, slope}, {input, slope.tensor}, result);
  return result;
}

}  // namespace sprintnn
