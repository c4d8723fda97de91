#include "step/weight_updates.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace sprintnn {
namespace {

/// A convolution has few weights and much work for each, so its gradient is shared out by rows.
int convolution_parts(const LayerShape& shape, Index batch) {
  constexpr Index kRowsPerPart = 32;
  constexpr Index kMostPartialSums = Index{1} << 21U;
  const Index affordable = std::max<Index>(1, kMostPartialSums / (shape.biases - shape.weights));
  return static_cast<int>(std::min(ceil_div(batch, kRowsPerPart), affordable));
}

class UpdateWriter {
 public:
  UpdateWriter(GraphBuilder& graph, const UpdateTensors& tensors, Optimizer optimizer)
      : graph_(graph), tensors_(tensors), optimizer_(optimizer) {}

  /// One task takes a whole table, since any two rows of the batch may share a code.
  void update_table(int index) {
    const TensorId table = tensors_.tables[index];
    add_lone_kernel(fmt::format("update_embedding{}", index),
                    op::UpdateEmbedding{index, optimizer_, tensors_.input_delta},
                    {table, tensors_.input_delta}, {table})
        .depth = graph_.batch();
  }

  /// A task takes a whole level, since any two rows of the batch may share an entry.
  void update_grid() {
    const auto& [table, input, delta] = tensors_.grid;
    graph_.add_kernel({.name = "update_grid",
                       .operation = op::UpdateGrid{optimizer_, input, delta},
                       .domain = Domain::patches,
                       .rows = graph_.tensor(table).rows,
                       .columns = kTile,
                       .depth = graph_.batch(),
                       .repeats = graph_.shapes().grid.value().corners() / 2,
                       .shares = graph_.shapes().grid.value().level_count(),
                       .reads = {{table}, {input, Axis::depth, Axis::all}, {delta, Axis::depth, Axis::all}},
                       .writes = {{table}}});
  }

  void fetch_rows(int index) {
    const TensorId table = tensors_.tables[index];
    add_lone_kernel(fmt::format("fetch_rows{}", index), op::FetchRows{index}, {table}, {table});
  }

  /// Returns the parts of the gradient, or `kNoTensor` if the same kernel has applied it.
  TensorId sum_gradient(int layer, int dense_parts) {
    const LayerShape& shape = graph_.shapes().layers[layer];
    const LayerTensors& own = tensors_.layers[layer];
    const bool dense = shape.is_dense();
    const bool periodic = shape.kind == LayerKind::periodic;
    Kernel kernel = patch_kernel(fmt::format("update{}", layer),
                                 op::Update{layer, optimizer_, own.input, own.delta}, layer);
    kernel.depth = graph_.batch();
    TensorId parts = kNoTensor;
    if (dense_parts > 1 || !dense || has_ranks()) {
      kernel.depth_parts = shape.slides_a_window() ? convolution_parts(shape, graph_.batch()) : dense_parts;
      parts =
          graph_.add_tensor({fmt::format("parts{}", layer), kernel.rows, kernel.columns, kernel.depth_parts});
      kernel.name = fmt::format("gradient{}", layer);
      kernel.operation = dense      ? Operation(op::Gradient{layer, own.input, own.delta, parts})
                         : periodic ? Operation(op::PeriodicGradient{layer, own.input, own.delta, parts})
                                    : op::ConvolutionGradient{layer, own.input, own.delta, parts};
      kernel.repeats = shape.gives.positions();
      kernel.reads = {};
      kernel.writes = {{.tensor = parts, .planes = Axis::depth}};
    }
    kernel.reads.push_back({own.input, Axis::depth, dense ? Axis::columns : Axis::all});
    kernel.reads.push_back({own.delta, Axis::depth, dense || periodic ? Axis::rows : Axis::all});
    if (periodic) kernel.reads.push_back({own.weights, Axis::rows, Axis::all});
    graph_.add_kernel(std::move(kernel));
    if (has_ranks())
      add_lone_kernel(fmt::format("start_sum{}", layer), op::StartSum{layer, parts}, {parts}, {});
    return parts;
  }

  void apply(int layer, TensorId parts) {
    if (has_ranks()) {
      parts = graph_.add_tensor(
          {fmt::format("total{}", layer), graph_.tensor(parts).rows, graph_.tensor(parts).columns});
      add_lone_kernel(fmt::format("finish_sum{}", layer), op::FinishSum{layer, parts}, {}, {parts});
    }
    graph_.add_kernel(patch_kernel(fmt::format("apply{}", layer), op::Apply{layer, optimizer_, parts}, layer))
        .reads.push_back({parts});
  }

 private:
  [[nodiscard]] bool has_ranks() const { return tensors_.link != kNoTensor; }

  [[nodiscard]] Kernel patch_kernel(std::string name, const Operation& operation, int layer) const {
    const TensorId weights = tensors_.layers[layer].weights;
    return {.name = std::move(name),
            .operation = operation,
            .domain = Domain::patches,
            .rows = graph_.tensor(weights).rows,
            .columns = graph_.tensor(weights).columns,
            .reads = {{weights}},
            .writes = {{weights}}};
  }

  /// One task, which takes its tensors whole. With several ranks, such tasks run in the graph's order.
  Kernel& add_lone_kernel(std::string name, const Operation& operation, const std::vector<TensorId>& reads,
                          const std::vector<TensorId>& writes) {
    const auto whole = [&](const std::vector<TensorId>& tensors) {
      std::vector<Access> accesses;
      accesses.reserve(tensors.size() + 1);
      for (const TensorId tensor : tensors) accesses.push_back({tensor, Axis::all, Axis::all});
      if (has_ranks()) accesses.push_back({tensors_.link, Axis::all, Axis::all});
      return accesses;
    };
    return graph_.add_kernel({.name = std::move(name),
                              .operation = operation,
                              .domain = Domain::patches,
                              .rows = 1,
                              .columns = kTile,
                              .reads = whole(reads),
                              .writes = whole(writes)});
  }

  GraphBuilder& graph_;
  const UpdateTensors& tensors_;
  Optimizer optimizer_;
};

}  // namespace

void add_weight_updates(GraphBuilder& graph, const UpdateTensors& tensors, const Training& training,
                        int gradient_parts) {
  UpdateWriter writer(graph, tensors, training.optimizer);
  for (int index = 0; index < std::ssize(tensors.tables); ++index) writer.update_table(index);
  if (graph.shapes().grid) writer.update_grid();
  const int dense_parts = static_cast<int>(std::min<Index>(gradient_parts, tiles_in(graph.batch())));
  // The last layers come first, since their deltas are ready first.
  const int last = graph.shapes().depth() - 1;
  std::vector<TensorId> parts(tensors.layers.size(), kNoTensor);
  for (int layer = last; layer >= 0; --layer) {
    if (tensors.layers[layer].weights != kNoTensor) parts[layer] = writer.sum_gradient(layer, dense_parts);
  }
  for (const int index : training.sharded) writer.fetch_rows(index);
  for (int layer = last; layer >= 0; --layer) {
    if (parts[layer] != kNoTensor) writer.apply(layer, parts[layer]);
  }
}

}  // namespace sprintnn
