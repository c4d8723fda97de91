#include "graph/step_graph.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace sprintnn {
namespace {

Access whole_row(TensorId tensor) { return {tensor, Axis::rows, Axis::all}; }

class StepBuilder {
 public:
  StepBuilder(const Network& network, Index batch)
      : network_(network), batch_(batch), layers_(network.depth()) {
    for (int layer = 0; layer < network.depth(); ++layer) {
      const LayerShape shape = network.shape(layer);
      layers_[layer].weights = add({.name = fmt::format("weights{}", layer),
                                    .rows = shape.outputs,
                                    .columns = round_up(shape.inputs, kTile) + 1,
                                    .persistent = true});
    }
    latest_ = add_rows("inputs", network.inputs);
    add_row_kernel("gather", op::GatherInputs{latest_}, {}, latest_);
  }

  KernelGraph training(const Training& training, int gradient_parts) && {
    const TensorId targets = add_rows("targets", network_.outputs());
    add_row_kernel("gather_targets", op::GatherTargets{targets}, {}, targets).whole_rows = true;
    const int last = network_.depth() - 1;
    for (int layer = 0; layer <= last; ++layer) forward(layer, true);

    const TensorId delta = layers_[last].delta = add_rows(fmt::format("delta{}", last), network_.outputs());
    add_row_kernel("loss", op::LossGradient{training.loss, latest_, targets, delta}, {{latest_}, {targets}},
                   delta)
        .whole_rows = true;
    for (int layer = last; layer > 0; --layer) backward(layer);

    const int parts = static_cast<int>(std::min<Index>(gradient_parts, tiles_in(batch_)));
    for (int layer = last; layer >= 0; --layer) sum_gradient(layer, training.optimizer, parts);
    for (int layer = last; layer >= 0 && parts > 1; --layer) apply(layer, training.optimizer);
    return std::move(graph_);
  }

  KernelGraph prediction() && {
    for (int layer = 0; layer < network_.depth(); ++layer) forward(layer, false);
    graph_.kernels.push_back({.name = "store",
                              .operation = op::StoreOutputs{latest_},
                              .rows = batch_,
                              .columns = network_.outputs(),
                              .whole_rows = true,
                              .reads = {{latest_}}});
    return std::move(graph_);
  }

 private:
  struct LayerTensors {
    TensorId weights = kNoTensor;
    TensorId input = kNoTensor;
    TensorId factor = kNoTensor;  ///< What the weights multiply: the input, or its normalised form.
    TensorId slope = kNoTensor;
    TensorId output_gradient = kNoTensor;  ///< Only where the slope is applied apart.
    TensorId delta = kNoTensor;
    TensorId parts = kNoTensor;
  };

  void forward(int index, bool training) {
    const Layer& layer = network_.layers[index];
    LayerTensors& own = layers_[index];
    own.input = own.factor = latest_;
    const int inputs = network_.shape(index).inputs;
    if (layer.normalize) {
      own.factor = add_rows(fmt::format("normalized{}", index), inputs);
      add_row_kernel(fmt::format("normalize{}", index), op::Normalize{own.input, own.factor}, {{own.input}},
                     own.factor)
          .whole_rows = true;
    }
    latest_ = add_rows(fmt::format("output{}", index), layer.units);
    if (training && index + 1 < network_.depth())
      own.slope = add_rows(fmt::format("slope{}", index), layer.units);
    const op::Dense dense{index,      layer.activation, training ? layer.dropout : 0,
                          own.factor, latest_,          own.slope};
    Kernel& kernel =
        add_row_kernel(fmt::format("forward{}", index), dense,
                       {whole_row(own.factor), {own.weights, Axis::columns, Axis::all}}, latest_);
    kernel.depth = inputs;
    if (own.slope != kNoTensor) kernel.writes.push_back({own.slope});
    if (layer.residual) latest_ = combine(fmt::format("sum{}", index), false, own.input, latest_);
  }

  /// From this layer's delta to that of the layer below.
  void backward(int index) {
    const Layer& layer = network_.layers[index];
    const Layer& layer_below = network_.layers[index - 1];
    const LayerTensors& own = layers_[index];
    LayerTensors& below = layers_[index - 1];
    const bool direct = !layer.normalize && !layer.residual && !layer_below.residual;
    TensorId result = add_rows(direct ? fmt::format("delta{}", index - 1) : fmt::format("returned{}", index),
                               layer_below.units);
    const op::DenseBackward product{index, 1 / (1 - layer_below.dropout), own.delta,
                                    direct ? below.slope : kNoTensor, result};
    Kernel& kernel = add_row_kernel(fmt::format("backward{}", index), product,
                                    {whole_row(own.delta), {own.weights, Axis::all, Axis::columns}}, result);
    kernel.depth = layer.units;
    if (direct) {
      kernel.reads.push_back({below.slope});
      if (layer_below.activation == Activation::relu) graph_.tensors[below.slope].derivable_from = own.input;
      below.delta = result;
      return;
    }
    if (layer.normalize) {
      const TensorId returned =
          std::exchange(result, add_rows(fmt::format("denormalized{}", index), layer_below.units));
      add_row_kernel(fmt::format("normalize_back{}", index),
                     op::NormalizeBackward{own.input, returned, result}, {{own.input}, {returned}}, result)
          .whole_rows = true;
    }
    if (layer.residual) result = combine(fmt::format("joined{}", index), false, result, own.output_gradient);
    below.output_gradient = result;
    below.delta = combine(fmt::format("delta{}", index - 1), true, result, below.slope);
  }

  void sum_gradient(int layer, Optimizer optimizer, int parts) {
    LayerTensors& own = layers_[layer];
    Kernel kernel = patch_kernel(fmt::format("update{}", layer),
                                 op::Update{layer, optimizer, own.factor, own.delta}, layer);
    kernel.depth = batch_;
    if (parts > 1) {
      own.parts = add({fmt::format("parts{}", layer), kernel.rows, kernel.columns, parts});
      kernel.name = fmt::format("gradient{}", layer);
      kernel.operation = op::Gradient{layer, own.factor, own.delta, own.parts};
      kernel.depth_parts = parts;
      kernel.reads = {};
      kernel.writes = {{.tensor = own.parts, .planes = Axis::depth}};
    }
    kernel.reads.push_back({own.factor, Axis::depth, Axis::columns});
    kernel.reads.push_back({own.delta, Axis::depth, Axis::rows});
    graph_.kernels.push_back(std::move(kernel));
  }

  void apply(int layer, Optimizer optimizer) {
    const TensorId parts = layers_[layer].parts;
    graph_.kernels.push_back(
        patch_kernel(fmt::format("apply{}", layer), op::Apply{layer, optimizer, parts}, layer));
    graph_.kernels.back().reads.push_back({parts});
  }

  [[nodiscard]] Kernel patch_kernel(std::string name, const Operation& operation, int layer) const {
    const TensorId weights = layers_[layer].weights;
    return {.name = std::move(name),
            .operation = operation,
            .domain = Domain::patches,
            .rows = graph_.tensors[weights].rows,
            .columns = graph_.tensors[weights].columns,
            .reads = {{weights}},
            .writes = {{weights}}};
  }

  TensorId combine(const std::string& name, bool multiply, TensorId left, TensorId right) {
    const TensorId result = add_rows(name, graph_.tensors[left].columns);
    add_row_kernel((multiply ? "multiply_" : "add_") + name, op::Combine{multiply, left, right, result},
                   {{left}, {right}}, result);
    return result;
  }

  TensorId add(Tensor tensor) {
    graph_.tensors.push_back(std::move(tensor));
    return static_cast<TensorId>(graph_.tensors.size() - 1);
  }

  TensorId add_rows(std::string name, Index columns) { return add({std::move(name), batch_, columns}); }

  Kernel& add_row_kernel(std::string name, const Operation& operation, std::vector<Access> reads,
                         TensorId result) {
    graph_.kernels.push_back({.name = std::move(name),
                              .operation = operation,
                              .rows = batch_,
                              .columns = graph_.tensors[result].columns,
                              .reads = std::move(reads),
                              .writes = {{result}}});
    return graph_.kernels.back();
  }

  const Network& network_;
  Index batch_;
  KernelGraph graph_;
  std::vector<LayerTensors> layers_;
  TensorId latest_ = kNoTensor;  ///< The forward pass's result so far.
};

}  // namespace

KernelGraph training_graph(const Network& network, const Training& training, int gradient_parts) {
  return StepBuilder(network, training.batch).training(training, gradient_parts);
}

KernelGraph prediction_graph(const Network& network, Index batch) {
  return StepBuilder(network, batch).prediction();
}

}  // namespace sprintnn
