// The order of a step's kernels. layer_passes.cpp has those of each kind of layer.
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "step/step_builder.hpp"

namespace sprintnn {
namespace {

/// A convolution has few weights and much work for each, so its gradient is shared out by rows.
int convolution_parts(const LayerShape& shape, Index batch) {
  constexpr Index kRowsPerPart = 32;
  constexpr Index kMostPartialSums = Index{1} << 21U;
  const Index affordable = std::max<Index>(1, kMostPartialSums / (shape.biases - shape.weights));
  return static_cast<int>(std::min(ceil_div(batch, kRowsPerPart), affordable));
}

}  // namespace

StepBuilder::StepBuilder(const Network& network, Index batch)
    : network_(network), batch_(batch), layers_(network.depth()) {
  for (int layer = 0; layer < network.depth(); ++layer) {
    if (!network.layers[layer].has_weights()) continue;
    const LayerShape shape = network.shape(layer);
    layers_[layer].weights = add({.name = fmt::format("weights{}", layer),
                                  .rows = shape.outputs,
                                  .columns = round_up(shape.inputs, kTile) + 1,
                                  .persistent = true});
  }
  std::vector<Access> tables;
  for (const Embedding& embedding : network.embeddings) {
    // The rows that one batch can touch stand for the table.
    tables_.push_back(add({.name = fmt::format("embedding{}", tables_.size()),
                           .rows = std::min<Index>(embedding.categories, batch),
                           .columns = embedding.width,
                           .persistent = true}));
    tables.push_back({tables_.back(), Axis::all, Axis::all});
  }
  latest_ = add_rows("inputs", network.inputs);
  add_row_kernel("gather", op::GatherInputs{latest_}, std::move(tables), latest_);
}

KernelGraph StepBuilder::training(const Training& training, int gradient_parts) && {
  if (training.ranks > 0) link_ = add({.name = "link", .rows = 1, .columns = 1, .persistent = true});
  const TensorId targets = gather_targets();
  if (training.shift > 0) {
    const TensorId input = std::exchange(latest_, add_rows("shifted", network_.inputs));
    add_map_kernel("shift", op::Shift{training.shift, input, latest_}, {input}, latest_);
  }
  forward(Pass::training);

  const int last = network_.depth() - 1;
  const bool direct = network_.layers[last].is_dense() && layers_[last].slope.tensor == kNoTensor;
  const TensorId delta =
      add_rows(direct ? fmt::format("delta{}", last) : "output_gradient", network_.outputs());
  add_row_kernel("loss", op::LossGradient{training.loss, latest_, targets, delta}, {{latest_}, {targets}},
                 delta)
      .whole_rows = true;
  start_backward(delta);
  const auto first_learning = std::ranges::find_if(network_.layers, &Layer::has_weights);
  for (int layer = last; layer > first_learning - network_.layers.begin(); --layer)
    layers_[layer - 1].delta = backward(layer);
  if (!network_.embeddings.empty()) update_embeddings(training.optimizer);

  const int parts = static_cast<int>(std::min<Index>(gradient_parts, tiles_in(batch_)));
  for (int layer = last; layer >= 0; --layer) {
    if (!network_.layers[layer].has_weights()) continue;
    sum_gradient(
        layer, training.optimizer,
        network_.layers[layer].is_dense() ? parts : convolution_parts(network_.shape(layer), batch_));
    if (link_ != kNoTensor) start_sum(layer);
  }
  for (const int index : training.sharded)
    add_lone_kernel(fmt::format("fetch_rows{}", index), op::FetchRows{index}, {tables_[index]},
                    {tables_[index]});
  for (int layer = last; layer >= 0; --layer) {
    if (layers_[layer].parts == kNoTensor) continue;
    if (link_ != kNoTensor) finish_sum(layer);
    apply(layer, training.optimizer);
  }
  return std::move(graph_);
}

KernelGraph StepBuilder::prediction() && {
  forward(Pass::prediction);
  store(latest_);
  return std::move(graph_);
}

KernelGraph StepBuilder::input_gradient() && {
  const TensorId seeds = gather_targets();
  forward(Pass::slopes);
  start_backward(seeds);
  for (int layer = network_.depth() - 1; layer > 0; --layer) layers_[layer - 1].delta = backward(layer);
  const TensorId gradient = backward(0);
  store(network_.layers[0].is_dense() ? gradient : relayout("input_gradient", gradient, {}));
  return std::move(graph_);
}

TensorId StepBuilder::gather_targets() {
  const TensorId targets = add_rows("targets", network_.outputs());
  add_row_kernel("gather_targets", op::GatherTargets{targets}, {}, targets).whole_rows = true;
  return targets;
}

void StepBuilder::sum_gradient(int layer, Optimizer optimizer, int parts) {
  LayerTensors& own = layers_[layer];
  const bool dense = network_.layers[layer].is_dense();
  Kernel kernel = patch_kernel(fmt::format("update{}", layer),
                               op::Update{layer, optimizer, own.factor, own.delta}, layer);
  kernel.depth = batch_;
  if (parts > 1 || !dense || link_ != kNoTensor) {
    own.parts = add({fmt::format("parts{}", layer), kernel.rows, kernel.columns, parts});
    kernel.name = fmt::format("gradient{}", layer);
    kernel.operation = dense ? Operation(op::Gradient{layer, own.factor, own.delta, own.parts})
                             : op::ConvolutionGradient{layer, own.factor, own.delta, own.parts};
    kernel.depth_parts = parts;
    kernel.repeats = network_.shape(layer).gives.positions();
    kernel.reads = {};
    kernel.writes = {{.tensor = own.parts, .planes = Axis::depth}};
  }
  kernel.reads.push_back({own.factor, Axis::depth, dense ? Axis::columns : Axis::all});
  kernel.reads.push_back({own.delta, Axis::depth, dense ? Axis::rows : Axis::all});
  graph_.kernels.push_back(std::move(kernel));
}

void StepBuilder::apply(int layer, Optimizer optimizer) {
  const TensorId parts = layers_[layer].parts;
  graph_.kernels.push_back(
      patch_kernel(fmt::format("apply{}", layer), op::Apply{layer, optimizer, parts}, layer));
  graph_.kernels.back().reads.push_back({parts});
}

/// One task takes a whole table, since any two rows of the batch may share a code.
void StepBuilder::update_embeddings(Optimizer optimizer) {
  const TensorId delta = dense_backward(0, network_.embedded_inputs());
  for (int index = 0; index < std::ssize(tables_); ++index) {
    add_lone_kernel(fmt::format("update_embedding{}", index), op::UpdateEmbedding{index, optimizer, delta},
                    {tables_[index], delta}, {tables_[index]})
        .depth = batch_;
  }
}

void StepBuilder::start_sum(int layer) {
  const TensorId parts = layers_[layer].parts;
  add_lone_kernel(fmt::format("start_sum{}", layer), op::StartSum{layer, parts}, {parts}, {});
}

void StepBuilder::finish_sum(int layer) {
  const Tensor& weights = graph_.tensors[layers_[layer].weights];
  const TensorId total = layers_[layer].parts =
      add({fmt::format("total{}", layer), weights.rows, weights.columns});
  add_lone_kernel(fmt::format("finish_sum{}", layer), op::FinishSum{layer, total}, {}, {total});
}

Kernel& StepBuilder::add_lone_kernel(std::string name, const Operation& operation,
                                     const std::vector<TensorId>& reads,
                                     const std::vector<TensorId>& writes) {
  const auto whole = [&](const std::vector<TensorId>& tensors) {
    std::vector<Access> accesses;
    accesses.reserve(tensors.size() + 1);
    for (const TensorId tensor : tensors) accesses.push_back({tensor, Axis::all, Axis::all});
    if (link_ != kNoTensor) accesses.push_back({link_, Axis::all, Axis::all});
    return accesses;
  };
  graph_.kernels.push_back({.name = std::move(name),
                            .operation = operation,
                            .domain = Domain::patches,
                            .rows = 1,
                            .columns = kTile,
                            .reads = whole(reads),
                            .writes = whole(writes)});
  return graph_.kernels.back();
}

void StepBuilder::store(TensorId tensor) {
  graph_.kernels.push_back({.name = "store",
                            .operation = op::StoreOutputs{tensor},
                            .rows = batch_,
                            .columns = graph_.tensors[tensor].columns,
                            .whole_rows = true,
                            .reads = {{tensor}}});
}

Kernel StepBuilder::patch_kernel(std::string name, const Operation& operation, int layer) const {
  const TensorId weights = layers_[layer].weights;
  return {.name = std::move(name),
          .operation = operation,
          .domain = Domain::patches,
          .rows = graph_.tensors[weights].rows,
          .columns = graph_.tensors[weights].columns,
          .reads = {{weights}},
          .writes = {{weights}}};
}

TensorId StepBuilder::add(Tensor tensor) {
  graph_.tensors.push_back(std::move(tensor));
  return static_cast<TensorId>(graph_.tensors.size() - 1);
}

TensorId StepBuilder::add_rows(std::string name, Index columns) {
  return add({std::move(name), batch_, columns});
}

TensorId StepBuilder::add_maps(std::string name, const MapShape& maps) {
  return add({.name = std::move(name), .rows = batch_, .columns = maps.size(), .maps = maps});
}

Kernel& StepBuilder::add_row_kernel(std::string name, const Operation& operation, std::vector<Access> reads,
                                    TensorId result) {
  graph_.kernels.push_back({.name = std::move(name),
                            .operation = operation,
                            .rows = batch_,
                            .columns = graph_.tensors[result].columns,
                            .reads = std::move(reads),
                            .writes = {{result}}});
  return graph_.kernels.back();
}

Kernel& StepBuilder::add_map_kernel(std::string name, const Operation& operation,
                                    std::initializer_list<TensorId> reads, TensorId result) {
  Kernel& kernel = add_row_kernel(std::move(name), operation, {}, result);
  kernel.whole_rows = true;
  for (const TensorId tensor : reads) {
    if (tensor == kNoTensor) continue;
    kernel.reads.push_back({tensor, graph_.tensors[tensor].persistent ? Axis::all : Axis::rows, Axis::all});
  }
  return kernel;
}

StepGraphs::StepGraphs(const Network& network)
    : network_(std::make_shared<const Network>(network)),
      shapes_{.inputs = network.inputs,
              .embedded_inputs = network.embedded_inputs(),
              .outputs = network.outputs(),
              .picture = network.picture,
              .embeddings = network.embeddings,
              .first_table = network.table_start(0),
              .parameter_count = network.parameter_count(),
              .multiply_adds = network.multiply_adds(),
              .widest = network.inputs} {
  for (int layer = 0; layer < network.depth(); ++layer) {
    shapes_.layers.push_back(network.shape(layer));
    shapes_.widest = std::max(shapes_.widest, shapes_.layers.back().gives.size());
  }
  for (std::size_t index = 0; index < network.embeddings.size(); ++index)
    shapes_.tables.push_back({network.table_start(index), network.embedded_inputs(index)});
}

KernelGraph StepGraphs::training(const Training& training, int gradient_parts) const {
  KernelGraph graph = StepBuilder(*network_, training.share()).training(training, gradient_parts);
  graph.shapes = shapes_;
  return graph;
}

KernelGraph StepGraphs::prediction(Index batch, Prediction what) const {
  StepBuilder builder(*network_, batch);
  KernelGraph graph =
      what == Prediction::outputs ? std::move(builder).prediction() : std::move(builder).input_gradient();
  graph.shapes = shapes_;
  return graph;
}

}  // namespace sprintnn
