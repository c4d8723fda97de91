#include "backend/cpu/row_predictor.hpp"

#include <algorithm>
#include <utility>

#include "backend/cpu/cpu_engine.hpp"
#include "expr/encoding.hpp"

namespace sprintnn::cpu {

RowPredictor::RowPredictor(const Network& network, InputMap input_map, std::span<const float> parameters)
    : input_map_(std::move(input_map)),
      outputs_(network.outputs()),
      embeddings_(network.embeddings),
      tables_(parameters.begin() + network.table_start(0), parameters.end()) {
  if (!network.layers.front().is_dense()) {
    engine_ = make_cpu_engine({network, input_map_});
    engine_->write(State::weights, parameters);
    // The first prediction sizes the engine's buffer.
    run(std::vector<float>(input_map_.row_size()).data());
    return;
  }
  int widest = network.inputs;
  for (int index = 0; index < network.depth(); ++index) {
    const LayerShape shape = network.shape(index);
    const int stride = round_up(shape.outputs, kTile);
    TileMatrix memory(Index{shape.inputs + 1} * tiles_in(stride), kTile);
    float* const weights = memory.view().data;
    for (Index out = 0; out < shape.outputs; ++out) {
      for (Index in = 0; in < shape.inputs; ++in)
        weights[in * stride + out] = parameters[shape.weights + out * shape.inputs + in];
      weights[Index{shape.inputs} * stride + out] = parameters[shape.biases + out];
    }
    layers_.push_back({network.layers[index], shape.inputs, std::move(memory), stride});
    widest = std::max(widest, stride);
  }
  const std::vector<float> blank(round_up(widest, kTile));
  scratch_ = {blank, blank, blank, std::vector<int>(blank.size())};
}

std::span<const float> RowPredictor::run(const float* row) {
  if (engine_) {
    engine_->bind({.rows = 1, .floats = std::span(row, input_map_.row_size())});
    engine_->predict({.count = 1});
    return engine_->outputs();
  }
  float* input = scratch_.input.data();
  const float* table = tables_.data();
  for (const Embedding& embedding : embeddings_) {
    const Index code = embedding.code(row[embedding.source]);
    input = code < 0 ? std::fill_n(input, embedding.width, 0.0F)
                     : std::copy_n(table + code * embedding.width, embedding.width, input);
    table += Index{embedding.categories} * embedding.width;
  }
  const int inputs = input_map_.inputs();
  for (int i = 0; i < inputs; ++i) input[i] = encode_input<float>(input_map_, row, i);
  run_row(layers_, scratch_);
  return std::span(scratch_.input).first(outputs_);
}

}  // namespace sprintnn::cpu
