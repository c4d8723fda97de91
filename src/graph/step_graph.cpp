#include "graph/step_graph.hpp"

#include <fmt/core.h>

#include <utility>

namespace sprintnn {
namespace {

class StepBuilder {
 public:
  StepBuilder(const Network& network, Index batch) : network_(network), batch_(batch) {
    for (int layer = 0; layer < network.depth(); ++layer) {
      const LayerShape shape = network.shape(layer);
      weights_.push_back(add({.name = fmt::format("weights{}", layer),
                              .rows = shape.outputs,
                              .columns = round_up(shape.inputs, kTile) + 1,
                              .persistent = true}));
    }
    const TensorId inputs = add_rows("inputs", network.inputs);
    add_row_kernel("gather", op::GatherInputs{inputs}, 1, {}, {inputs});
    values_.push_back(inputs);
  }

  KernelGraph training(const Training& training) && {
    const TensorId targets = add_rows("targets", network_.outputs());
    add_row_kernel("gather_targets", op::GatherTargets{targets}, 1, {}, {targets});
    forward(true);

    const int last = network_.depth() - 1;
    std::vector<TensorId> deltas(network_.depth());
    deltas[last] = add_rows(fmt::format("delta{}", last), network_.outputs());
    add_row_kernel("loss", op::LossGradient{training.loss, values_.back(), targets, deltas[last]}, 1,
                   {{values_.back()}, {targets}}, {deltas[last]});
    for (int layer = last; layer > 0; --layer) deltas[layer - 1] = backward(layer, deltas[layer]);
    for (int layer = last; layer >= 0; --layer) update(layer, training.optimizer, deltas[layer]);
    return std::move(graph_);
  }

  KernelGraph prediction() && {
    forward(false);
    graph_.kernels.push_back({.name = "store",
                              .operation = op::StoreOutputs{values_.back()},
                              .rows = batch_,
                              .columns = network_.outputs(),
                              .depth = 1,
                              .reads = {{values_.back()}},
                              .writes = {}});
    return std::move(graph_);
  }

 private:
  void forward(bool training) {
    for (int index = 0; index < network_.depth(); ++index) {
      const Layer& layer = network_.layers[index];
      const bool needs_slope = training && index + 1 < network_.depth();
      const op::Dense dense{
          .layer = index,
          .activation = layer.activation,
          .dropout = training ? layer.dropout : 0,
          .input = values_.back(),
          .output = add_rows(fmt::format("output{}", index), layer.units),
          .slope = needs_slope ? add_rows(fmt::format("slope{}", index), layer.units) : kNoTensor};
      std::vector<TensorId> writes{dense.output};
      if (needs_slope) writes.push_back(dense.slope);
      add_row_kernel(fmt::format("forward{}", index), dense, network_.shape(index).inputs,
                     {{dense.input}, {weights_[index], Reach::all}}, std::move(writes));
      values_.push_back(dense.output);
      slopes_.push_back(dense.slope);
    }
  }

  TensorId backward(int layer, TensorId delta) {
    const LayerShape shape = network_.shape(layer);
    const TensorId input_delta = add_rows(fmt::format("delta{}", layer - 1), shape.inputs);
    const TensorId slope = slopes_[layer - 1];
    add_row_kernel(fmt::format("backward{}", layer), op::DenseBackward{layer, delta, slope, input_delta},
                   shape.outputs, {{delta}, {slope}, {weights_[layer], Reach::all}}, {input_delta});
    return input_delta;
  }

  void update(int layer, Optimizer optimizer, TensorId delta) {
    const TensorId weights = weights_[layer];
    graph_.kernels.push_back({.name = fmt::format("update{}", layer),
                              .operation = op::Update{layer, optimizer, values_[layer], delta},
                              .domain = Domain::patches,
                              .rows = graph_.tensors[weights].rows,
                              .columns = graph_.tensors[weights].columns,
                              .depth = batch_,
                              .reads = {{values_[layer], Reach::all}, {delta, Reach::all}, {weights}},
                              .writes = {weights}});
  }

  TensorId add(Tensor tensor) {
    graph_.tensors.push_back(std::move(tensor));
    return static_cast<TensorId>(graph_.tensors.size() - 1);
  }

  TensorId add_rows(std::string name, int columns) {
    return add({.name = std::move(name), .rows = batch_, .columns = columns});
  }

  void add_row_kernel(std::string name, Operation operation, Index depth, std::vector<Access> reads,
                      std::vector<TensorId> writes) {
    const Index columns = graph_.tensors[writes.front()].columns;
    graph_.kernels.push_back({.name = std::move(name),
                              .operation = operation,
                              .rows = batch_,
                              .columns = columns,
                              .depth = depth,
                              .reads = std::move(reads),
                              .writes = std::move(writes)});
  }

  const Network& network_;
  Index batch_;
  KernelGraph graph_;
  std::vector<TensorId> weights_;
  std::vector<TensorId> values_;  ///< Each layer's input, and last the network's output.
  std::vector<TensorId> slopes_;
};

}  // namespace

KernelGraph training_graph(const Network& network, const Training& training) {
  return StepBuilder(network, training.batch).training(training);
}

KernelGraph prediction_graph(const Network& network, Index batch) {
  return StepBuilder(network, batch).prediction();
}

}  // namespace sprintnn
