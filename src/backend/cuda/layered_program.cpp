#include "backend/cuda/layered_program.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "core/overloaded.hpp"

namespace sprintnn::cuda {
namespace {

/// Leaves room for the column of ones, and keeps every row on a 128-byte line.
int pitch_for(Index columns) { return static_cast<int>(round_up(round_up(columns, kTile) + 1, 64)); }

Factor factor(const DeviceMatrix& matrix, Index rows, bool transposed = false) {
  return {matrix.values, round_up(rows, kTile), round_up(matrix.columns, kTile), matrix.pitch, transposed};
}

}  // namespace

LayeredProgram::LayeredProgram(const Workspace& workspace, KernelGraph graph,
                               const std::optional<Training>& training)
    : workspace_(workspace),
      graph_(std::move(graph)),
      batch_(graph_.kernels.front().rows),
      padded_rows_(static_cast<int>(round_up(batch_, kTile))),
      label_smoothing_(training ? training->label_smoothing : 0),
      source_(graph_, workspace.precision),
      module_(workspace.gpu, source_.source()),
      cublas_(workspace.gpu),
      sums_(workspace.gpu),
      losses_(workspace.gpu, padded_rows_ * sizeof(double)),
      host_losses_(padded_rows_) {
  for (TensorId id = 0; id < std::ssize(graph_.tensors); ++id) {
    const Tensor& tensor = graph_.tensors[id];
    tensors_.push_back(tensor.persistent ? DeviceMatrix{}
                                         : allocate(batch_, tensor.columns, source_.is_operand[id]));
    if (source_.is_operand[id]) {
      workspace.gpu.launch(module_[source_.mark_biases], Grid::covering(padded_rows_), tensors_.back(),
                           padded_rows_);
    }
  }
  for (int layer = 0; layer < workspace.network.depth(); ++layer) {
    const LayerShape shape = workspace.network.shape(layer);
    weights_.push_back(allocate(shape.outputs, shape.inputs, true));
  }
  Index most_sums = 0;
  for (const Kernel& kernel : graph_.kernels) {
    most_sums = std::max(most_sums, round_up(kernel.rows, kTile) * pitch_for(kernel.columns));
  }
  sums_.reserve(most_sums * sizeof(float));
  for (KernelId id = 0; id < std::ssize(graph_.kernels); ++id) launches_.push_back(prepare(id));
}

DeviceMatrix LayeredProgram::allocate(Index rows, Index columns, bool operand) {
  const Index element_bytes = operand && workspace_.precision == Precision::bf16 ? 2 : 4;
  memory_.emplace_back(workspace_.gpu, round_up(rows, kTile) * pitch_for(columns) * element_bytes);
  return {memory_.back().as<void>(), static_cast<int>(columns), pitch_for(columns)};
}

LayeredProgram::Launch LayeredProgram::prepare(KernelId id) const {
  const Kernel& kernel = graph_.kernels[id];
  Launch launch{.product = {},
                .routine = module_[source_.routines[id]],
                .sums = {sums_.as<void>(), static_cast<int>(kernel.columns), pitch_for(kernel.columns)}};
  const auto multiply = [&](const Factor& left, const Factor& right) {
    launch.product.emplace(cublas_, workspace_.precision, left, right, sums_.as<float>(), launch.sums.pitch);
  };
  const auto weights = [&](int layer, bool transposed) {
    return factor(weights_[layer], workspace_.network.layers[layer].units, transposed);
  };
  std::visit(Overloaded{[&](const op::Dense& o) {
                          multiply(factor(tensors_[o.input], batch_), weights(o.layer, true));
                        },
                        [&](const op::DenseBackward& o) {
                          multiply(factor(tensors_[o.delta], batch_), weights(o.layer, false));
                        },
                        [&](const op::Update& o) {
                          Factor with_ones = factor(tensors_[o.input], batch_);
                          with_ones.columns += kTile;
                          multiply(factor(tensors_[o.delta], batch_, true), with_ones);
                        },
                        [](const auto&) {}},
             kernel.operation);
  return launch;
}

void LayeredProgram::load_weights() {
  for (int layer = 0; layer < workspace_.network.depth(); ++layer) {
    const LayerShape shape = workspace_.network.shape(layer);
    workspace_.gpu.launch(module_[source_.copy_weights], Grid::covering(Index{shape.outputs} * shape.inputs),
                          workspace_.state.weights + shape.weights, shape.outputs, weights_[layer]);
  }
}

double LayeredProgram::train(const RowList& rows, std::span<const StepValues> values) {
  losses_.fill(0);
  for (Index step = 0; step < std::ssize(values); ++step) run(rows, step * batch_, values[step], nullptr);
  losses_.download<double>(host_losses_);
  return std::accumulate(host_losses_.begin(), host_losses_.end(), 0.0);
}

void LayeredProgram::predict(const RowList& rows, float* outputs) {
  for (Index first = 0; first < rows.count; first += batch_) {
    run(rows, first, {}, outputs + first * workspace_.network.outputs());
  }
}

void LayeredProgram::run(const RowList& rows, Index first, const StepValues& step, float* outputs) const {
  const RowList list{rows.rows != nullptr ? rows.rows + first : nullptr, rows.first + first,
                     std::min(batch_, rows.count - first)};
  const LayeredBatch batch{list, padded_rows_, step};
  const DeviceSamples& samples = workspace_.samples;
  const DeviceState& state = workspace_.state;

  for (KernelId id = 0; id < std::ssize(graph_.kernels); ++id) {
    const Kernel& kernel = graph_.kernels[id];
    const Launch& launch = launches_[id];
    const auto over = [&](Index threads, auto... arguments) {
      workspace_.gpu.launch(launch.routine, Grid::covering(threads), arguments...);
    };
    const Index elements = padded_rows_ * kernel.columns;
    if (launch.product) launch.product->run();
    std::visit(
        Overloaded{[&](const op::GatherInputs& o) { over(elements, batch, samples, tensors_[o.inputs]); },
                   [&](const op::GatherTargets& o) {
                     over(elements, batch, samples, label_smoothing_, tensors_[o.targets]);
                   },
                   [&](const op::Dense& o) {
                     const LayerShape shape = workspace_.network.shape(o.layer);
                     over(elements, batch, launch.sums, state.weights + shape.biases,
                          DropoutMask(step.dropout_key, o.layer, shape.outputs, o.dropout),
                          tensors_[o.output], o.slope != kNoTensor ? tensors_[o.slope] : DeviceMatrix{});
                   },
                   [&](const op::LossGradient& o) {
                     over(Index{padded_rows_} * kLanes, batch, samples.weights, tensors_[o.outputs],
                          tensors_[o.targets], tensors_[o.delta], losses_.as<double>());
                   },
                   [&](const op::DenseBackward& o) {
                     over(elements, batch, launch.sums, tensors_[o.slope], tensors_[o.input_delta]);
                   },
                   [&](const op::Update& o) {
                     const LayerShape shape = workspace_.network.shape(o.layer);
                     const DeviceState own{state.weights + shape.weights, state.first + shape.weights,
                                           state.second + shape.weights};
                     over(Index{shape.outputs} * (shape.inputs + 1), step, launch.sums, shape.outputs, own,
                          weights_[o.layer]);
                   },
                   [&](const op::StoreOutputs& o) { over(elements, batch, tensors_[o.outputs], outputs); }},
        kernel.operation);
  }
}

}  // namespace sprintnn::cuda
