// The CPU's tile routines. Each is compiled for several instruction sets, and runs the best that the
// processor has.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "backend/cpu/tile_matrix.hpp"
#include "backend/engine.hpp"
#include "plan/plan.hpp"

namespace sprintnn::cpu {

constexpr int kMostRowTiles = 4;

struct PackedLayer {
  LayerShape shape;
  /// Weights and moments, a row for each input and a column for each output. The biases are one more row,
  /// which starts a tile of its own.
  std::array<TileMatrix, kStateParts> state;
  /// The weights again, a row for each output; empty unless a backward pass reads them.
  TileMatrix transposed;

  [[nodiscard]] TileView view(State part) const { return state[static_cast<int>(part)].view(); }
  [[nodiscard]] Index bias_tile() const { return tiles_in(shape.inputs); }
};

struct PlacedTensor {
  TileView view;
  int columns = 0;
  /// It belongs to one worker, and holds only the rows of that worker's current task.
  bool task_local = false;
};

/// What one worker's tasks read and write in one step.
struct StepContext {
  const Plan* plan = nullptr;
  std::span<const PackedLayer> layers;
  std::span<const PlacedTensor> tensors;
  const Samples* samples = nullptr;
  const Scaling* scaling = nullptr;
  float label_smoothing = 0;

  RowOrder order;
  Index first = 0;  ///< The batch's position in `order`.
  Index rows = 0;   ///< The batch's real rows.
  StepValues step{};

  /// One for each tile of the batch's rows, so that their sum does not depend on the workers.
  double* losses = nullptr;
  float* outputs = nullptr;  ///< For all of `order`.
};

void run_rows(const StepContext& context, const TileTask& task);
void run_patch(const StepContext& context, const TileTask& patch);

/// The instruction set that the routines run, such as "AVX2".
const char* instruction_set();

}  // namespace sprintnn::cpu
