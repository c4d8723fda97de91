#pragma once

#include <array>
#include <vector>

#include "backend/cpu/tile_matrix.hpp"
#include "core/periodic_columns.hpp"
#include "plan/plan.hpp"

namespace sprintnn::cpu {

/// A periodic layer, as a view of weights that are packed like a dense layer's.
struct PeriodicWeights {
  PeriodicWeights() = default;
  PeriodicWeights(const PeriodicColumns& layer_columns, TileView weights);

  void apply(TileView inputs, Index rows, Range panels, TileView outputs) const;
  /// Writes whole lines of 16 outputs.
  void apply_to_row(const float* inputs, float* outputs) const;
  /// Adds the gradient by the `wanted` columns of the inputs to `result`.
  void add_backward(TileView inputs, TileView deltas, Index rows, Range wanted, TileView result) const;
  /// For one panel of outputs: a tile for their frequencies and phases, and a line for their gains.
  void sum_gradient(TileView inputs, TileView deltas, Index rows, Index panel, float* weights,
                    float* gains) const;

  PeriodicColumns columns;
  TileView packed;
  /// By output, padded to whole tiles.
  std::vector<int> sources;
  std::vector<float> is_wave;
};

}  // namespace sprintnn::cpu
