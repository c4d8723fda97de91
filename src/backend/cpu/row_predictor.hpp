// One row at a time, for callers to whom latency matters. A tile would spend 15 sixteenths of its work on
// nothing, so dense layers run as matrix-vector products, which also skip the inputs that ReLU left at zero.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "backend/cpu/elementwise.hpp"
#include "backend/cpu/packed_grid.hpp"
#include "backend/cpu/periodic_kernels.hpp"
#include "backend/cpu/tile_matrix.hpp"
#include "backend/engine.hpp"

namespace sprintnn::cpu {

struct RowLayer {
  int inputs = 0;
  /// A row for each input and then the biases, each `stride` long.
  TileMatrix memory;
  int stride = 0;
};

/// A layer's inputs that are not zero, and their places. Each is as long as the widest layer.
struct NonzeroInputs {
  std::vector<float> values;
  std::vector<int> places;
};

/// Writes `layer.stride` outputs.
void multiply_row(const RowLayer& layer, const float* inputs, float* outputs, NonzeroInputs& scratch);

class RowPredictor {
 public:
  RowPredictor(const StepGraphs& network, InputMap input_map, std::span<const float> parameters);

  /// `row` is one row of the data. The outputs are valid until the next call. It allocates nothing.
  std::span<const float> run(const float* row);

 private:
  void gather(const float* row, float* inputs) const;
  void run(const op::Dense& dense);
  void run(const op::Periodic& periodic) {
    periodic_.apply_to_row(values(periodic.input), values(periodic.output));
  }
  void run(const op::Grid& grid) {
    grid_.value().encode({values(grid.input), kTile}, 1, {values(grid.output), kTile});
  }
  void run(const op::Normalize& normalize);
  void run(const op::Activate& activate);
  void run(const op::Combine& combine);
  void run(const op::CopyColumns& copy);

  [[nodiscard]] float* values(TensorId id) { return &values_[starts_[id]]; }
  [[nodiscard]] Index columns(TensorId id) const { return graph_.tensors[id].columns; }

  InputMap input_map_;
  KernelGraph graph_;
  std::vector<RowLayer> layers_;
  PeriodicWeights periodic_;
  std::optional<PackedGrid> grid_;
  std::vector<float> tables_;
  /// Every tensor's row, padded to whole tiles, and where each starts.
  std::vector<float> values_;
  std::vector<Index> starts_;
  NonzeroInputs scratch_;
  /// In place of all those, for a network with maps.
  std::unique_ptr<Engine> engine_;
};

}  // namespace sprintnn::cpu
