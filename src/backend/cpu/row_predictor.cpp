#include "backend/cpu/row_predictor.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <stdexcept>
#include <utility>

#include "backend/cpu/cpu_engine.hpp"
#include "core/overloaded.hpp"
#include "expr/encoding.hpp"

namespace sprintnn::cpu {
namespace {

RowLayer pack_for_rows(const LayerShape& shape, std::span<const float> parameters) {
  const int stride = round_up(shape.outputs, kTile);
  TileMatrix memory(Index{shape.inputs + 1} * tiles_in(stride), kTile);
  float* const weights = memory.view().data;
  for (Index out = 0; out < shape.outputs; ++out) {
    for (Index in = 0; in < shape.inputs; ++in)
      weights[in * stride + out] = parameters[shape.weights + out * shape.inputs + in];
    weights[Index{shape.inputs} * stride + out] = parameters[shape.biases + out];
  }
  return {shape.inputs, std::move(memory), stride};
}

/// For the periodic layer, whose routine takes the weights as the engine packs them.
RowLayer pack_as_tiles(const LayerShape& shape, std::span<const float> parameters) {
  TileMatrix memory(kTile + 1, shape.outputs);
  for (Index out = 0; out < shape.outputs; ++out) {
    for (Index in = 0; in < shape.inputs; ++in)
      memory.view().element(in, out) = parameters[shape.weights + out * shape.inputs + in];
    memory.view().element(kTile, out) = parameters[shape.biases + out];
  }
  return {shape.inputs, std::move(memory)};
}

}  // namespace

RowPredictor::RowPredictor(const StepGraphs& network, InputMap input_map, std::span<const float> parameters)
    : input_map_(std::move(input_map)), graph_(network.prediction(1)) {
  const Shapes& shapes = graph_.shapes;
  if (std::ranges::any_of(shapes.layers, &LayerShape::slides_a_window)) {
    engine_ = make_cpu_engine({network, input_map_});
    engine_->write(State::weights, parameters);
    // The first prediction sizes the engine's buffer.
    run(std::vector<float>(input_map_.row_size()).data());
    return;
  }
  for (const LayerShape& shape : shapes.layers) {
    layers_.push_back(shape.is_dense() ? pack_for_rows(shape, parameters) : pack_as_tiles(shape, parameters));
    if (!shape.is_dense()) periodic_ = {shape.periodic, layers_.back().memory.view()};
  }
  if (shapes.grid) grid_.emplace(*shapes.grid, false).write(State::weights, parameters);
  tables_.assign(parameters.begin() + shapes.first_table, parameters.end());
  scratch_ = {std::vector<float>(shapes.widest), std::vector<int>(shapes.widest)};
  Index size = 0;
  for (const Tensor& tensor : graph_.tensors)
    starts_.push_back(std::exchange(size, size + (tensor.persistent ? 0 : round_up(tensor.columns, kTile))));
  values_.resize(size);
  for (const Kernel& kernel : graph_.kernels) {
    if (const auto* constant = std::get_if<op::Constant>(&kernel.operation))
      std::copy_n(&parameters[constant->offset], columns(constant->result), values(constant->result));
  }
}

std::span<const float> RowPredictor::run(const float* row) {
  if (engine_) {
    engine_->bind({.rows = 1, .floats = std::span(row, input_map_.row_size())});
    engine_->predict({.count = 1});
    return engine_->outputs();
  }
  std::span<const float> outputs;
  const Overloaded run_kernel{
      [&](const op::GatherInputs& operation) { gather(row, values(operation.inputs)); },
      [&](const op::StoreOutputs& store) {
        outputs = std::span(values(store.outputs), columns(store.outputs));
      },
      [](const op::Constant& /*written once, at the start*/) {},
      [&](const auto& operation) {
        if constexpr (requires { this->run(operation); }) {
          this->run(operation);
        } else {
          throw std::logic_error("the CPU has no such kernel for one row");
        }
      }};
  for (const Kernel& kernel : graph_.kernels) std::visit(run_kernel, kernel.operation);
  return outputs;
}

void RowPredictor::gather(const float* row, float* inputs) const {
  const float* table = tables_.data();
  for (const Embedding& embedding : graph_.shapes.embeddings) {
    const Index code = embedding.code(row[embedding.source]);
    inputs = code < 0 ? std::fill_n(inputs, embedding.width, 0.0F)
                      : std::copy_n(table + code * embedding.width, embedding.width, inputs);
    table += Index{embedding.categories} * embedding.width;
  }
  const int count = input_map_.inputs();
  for (int i = 0; i < count; ++i) inputs[i] = encode_input<float>(input_map_, row, i);
}

void RowPredictor::run(const op::Dense& dense) {
  multiply_row(layers_[dense.layer], values(dense.input), values(dense.output), scratch_);
  if (dense.activation != Activation::identity)
    run(op::Activate{dense.layer, dense.activation, 0, dense.output, dense.output, kNoTensor});
}

void RowPredictor::run(const op::Normalize& normalize) {
  const std::span<const float> inputs(values(normalize.input), columns(normalize.input));
  const auto count = static_cast<float>(inputs.size());
  const float mean = std::accumulate(inputs.begin(), inputs.end(), 0.0F) / count;
  float variance = 0;
  for (const float value : inputs) variance += (value - mean) * (value - mean) / count;
  const float scale = 1 / std::sqrt(variance + kNormalizeEpsilon);
  std::ranges::transform(inputs, values(normalize.output),
                         [&](float value) { return (value - mean) * scale; });
}

void RowPredictor::run(const op::Activate& activate) {
  const UnaryRoutine function(activate.activation);
  function(values(activate.input), values(activate.output), nullptr,
           round_up(columns(activate.output), kTile));
}

void RowPredictor::run(const op::Combine& combine) {
  binary_routine(combine.function)(values(combine.left), values(combine.right), values(combine.result),
                                   round_up(columns(combine.result), kTile));
}

/// The columns that no run covers are 0 from the start.
void RowPredictor::run(const op::CopyColumns& copy) {
  for (const auto& [tensor, from, to, count] : {copy.first, copy.second}) {
    if (count > 0) std::copy_n(values(tensor) + from, count, values(copy.result) + to);
  }
}

}  // namespace sprintnn::cpu
