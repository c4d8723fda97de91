// One row at a time, for callers to whom latency matters. A tile would spend 15 sixteenths of its work on
// nothing, so dense layers run as matrix-vector products, which also skip the inputs that ReLU left at zero.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "backend/cpu/tile_matrix.hpp"
#include "backend/engine.hpp"
#include "net/network.hpp"

namespace sprintnn::cpu {

struct RowLayer {
  Layer layer;
  int inputs = 0;
  /// A row for each input and then the biases, each `stride` long.
  TileMatrix memory;
  int stride = 0;
};

/// Each is as long as the widest layer, in whole tiles.
struct RowScratch {
  std::vector<float> input;
  std::vector<float> output;
  std::vector<float> factors;
  std::vector<int> offsets;
};

/// Takes `scratch.input` through the layers, and leaves the result there.
void run_row(std::span<const RowLayer> layers, RowScratch& scratch);

class RowPredictor {
 public:
  RowPredictor(const Network& network, InputMap input_map, std::span<const float> parameters);

  /// `row` is one row of the data. The outputs are valid until the next call. It allocates nothing.
  std::span<const float> run(const float* row);

 private:
  InputMap input_map_;
  int outputs_;
  std::vector<Embedding> embeddings_;
  std::vector<float> tables_;
  std::vector<RowLayer> layers_;
  RowScratch scratch_;
  /// In place of the layers, for a network with maps.
  std::unique_ptr<Engine> engine_;
};

}  // namespace sprintnn::cpu
