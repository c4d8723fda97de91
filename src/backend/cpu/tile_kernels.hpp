// The CPU's tile routines. Each is compiled for several instruction sets, and runs the best that the
// processor has.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "backend/cpu/map_view.hpp"
#include "backend/cpu/packed_grid.hpp"
#include "backend/cpu/periodic_kernels.hpp"
#include "backend/cpu/tile_matrix.hpp"
#include "backend/engine.hpp"
#include "backend/shards/table_shard.hpp"
#include "plan/plan.hpp"

namespace sprintnn::cpu {

constexpr int kMostRowTiles = 4;
/// The widest dense layer whose backward pass can do without `PackedLayer::transposed`.
constexpr int kMostTransposedColumns = 512;

struct PackedLayer {
  LayerShape shape;
  /// Weights and moments, a row for each input and a column for each output. The biases are one more row,
  /// which starts a tile of its own.
  std::array<TileMatrix, kStateParts> state;
  /// The weights again, a row for each output; empty unless a backward pass reads them so.
  TileMatrix transposed;
  ConvolutionOffsets offsets;
  PeriodicWeights periodic;
  /// With several ranks: the gradient on its way, panel after panel, each down to the biases' row.
  mutable std::vector<float> message;

  [[nodiscard]] TileView view(State part) const { return state[static_cast<int>(part)].view(); }
  [[nodiscard]] Index bias_tile() const { return tiles_in(shape.inputs); }
  [[nodiscard]] Index panel_floats() const { return bias_tile() * kTileArea + kTile; }
};

struct PackedEmbedding {
  Embedding embedding;
  TableShape shape;
  /// Weights and moments, a row for each code that this rank holds, padded to whole tiles.
  std::array<std::vector<float>, kStateParts> state;
  /// Scratch for the one task that updates the table: the lookups' gradients, and a row's.
  RowGradients gradients;
  std::vector<float> gradient;
  /// If the table is sharded. The rows last fetched are those of the order's positions from `fetched_from`.
  std::optional<TableShard> shard;
  Index fetched_from = 0;
  std::vector<int> codes;
  std::vector<float> own_deltas;

  [[nodiscard]] int stride() const { return round_up(embedding.width, kTile); }
  [[nodiscard]] float* row(State part, Index place) {
    return &state[static_cast<int>(part)][place * stride()];
  }
  /// The weights for the row of the data at `position` of the order.
  [[nodiscard]] const float* lookup(int code, Index position) {
    return shard ? shard->fetched(position - fetched_from) : row(State::weights, code);
  }
};

/// The values of each `op::Constant`, by its offset.
using Constants = std::map<Index, std::vector<float>>;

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
  std::span<PackedEmbedding> embeddings;
  PackedGrid* grid = nullptr;
  const Constants* constants = nullptr;
  std::span<const PlacedTensor> tensors;
  const Samples* samples = nullptr;
  const InputMap* input_map = nullptr;
  float label_smoothing = 0;

  RowOrder order;
  Index first = 0;  ///< The position in `order` of this rank's part of the batch.
  Index rows = 0;   ///< That part's real rows.
  Ranks* ranks = nullptr;
  /// The rows of a full batch and of this one, and those of them that come before this rank's part.
  Index full_batch = 0;
  Index batch_rows = 0;
  Index rows_before = 0;
  Index next_batch = -1;  ///< Where the next step's batch starts in `order`, if this call has one.
  StepValues step{};

  /// One for each tile of the batch's rows, so that their sum does not depend on the workers.
  double* losses = nullptr;
  float* outputs = nullptr;  ///< For all of `order`.

  [[nodiscard]] bool holds_maps(TensorId id) const { return !plan->graph.tensors[id].maps.empty(); }
  [[nodiscard]] MapView maps(TensorId id, Index tile) const {
    const MapShape& shape = plan->graph.tensors[id].maps;
    return {tensors[id].view.data + tile * slots_in(shape) * kTile, shape};
  }
  [[nodiscard]] int code(const Embedding& embedding, Index position) const {
    return embedding.code(samples->feature(order[position] * input_map->row_size() + embedding.source));
  }
};

void run_rows(const StepContext& context, const TileTask& task);
void run_patch(const StepContext& context, const TileTask& patch);
/// A kernel on pictures or maps, for the tiles of rows of one task.
void run_maps(const StepContext& context, const Operation& operation, Range tiles);

/// Every rank must call these three together. This fetches a sharded table's rows for positions of the order.
void fetch_rows(const StepContext& context, PackedEmbedding& table, Index first, Index rows);
void fetch_own_share(const StepContext& context, PackedEmbedding& table, Index batch_start);
/// Fills the table's `gradients` with those of the rows that it holds, sorted by row.
void collect_gradients(const StepContext& context, PackedEmbedding& table, TileView input_delta);

/// The input is padded already, and the output is not yet activated.
void convolve(const PackedLayer& layer, const MapView& input, const MapView& output);
void convolve_backward(const PackedLayer& layer, const MapView& delta, const MapView& result);
/// `result` lies as the weights do.
void sum_convolution_gradient(const StepContext& context, const op::ConvolutionGradient& gradient,
                              const Box& patch, TileView result);

/// The instruction set that the routines run, such as "AVX2".
const char* instruction_set();

}  // namespace sprintnn::cpu
