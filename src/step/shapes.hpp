// What a kernel graph's operations refer to by number: its layers, embeddings and constants. It says where
// each parameter lies in the flat vector and how it is updated; the operations say what is computed.
#pragma once

#include <optional>
#include <vector>

#include "core/embedding.hpp"
#include "core/grid_shape.hpp"
#include "core/periodic_columns.hpp"
#include "core/update_rule.hpp"
#include "core/window.hpp"

namespace sprintnn {

enum class LayerKind { dense, convolution, max_pool, average_pool, periodic };

/// A layer's weights are [outputs][inputs] in the flat vector, and its biases follow them. A convolution's
/// inputs are [channel][y][x] of its window; pooling has no inputs or outputs here. A periodic layer counts
/// as having `kPeriodicWeights` inputs, and its gains as biases.
struct LayerShape {
  int inputs = 0;
  int outputs = 0;
  Index weights = 0;
  Index biases = 0;
  /// A row of n values is n maps of 1 × 1.
  MapShape reads = {};
  MapShape gives = {};
  LayerKind kind = LayerKind::dense;
  Window window = {};
  UpdateRule weight_rule = {};
  UpdateRule bias_rule = {.decay_factor = 0};
  PeriodicColumns periodic = {};

  [[nodiscard]] bool is_dense() const { return kind == LayerKind::dense; }
  [[nodiscard]] bool has_weights() const { return !slides_a_window() || kind == LayerKind::convolution; }
  [[nodiscard]] bool slides_a_window() const { return !is_dense() && kind != LayerKind::periodic; }

  bool operator==(const LayerShape&) const = default;
};

/// An embedding's table, which is [categories][width] in the flat vector.
struct TableShape {
  Index offset = 0;
  /// Where its row lies among the network's inputs.
  int first_input = 0;
  UpdateRule rule = {};

  bool operator==(const TableShape&) const = default;
};

struct Shapes {
  /// The embeddings' rows, and then the inputs of the `InputMap`.
  int inputs = 0;
  int embedded_inputs = 0;
  int outputs = 0;
  /// The shape of the inputs, if they are a picture.
  MapShape picture = {};
  /// There may be none. Any layer may read any tensor.
  std::vector<LayerShape> layers = {};
  std::vector<Embedding> embeddings = {};
  std::vector<TableShape> tables = {};  ///< By embedding.
  /// The flat vector holds the grid, the layers and the constants up to here, and then the tables.
  Index first_table = 0;
  Index parameter_count = 0;
  /// Of one row's forward pass.
  double multiply_adds = 0;
  /// The most values that a tensor holds for one row, less the padding of a convolution.
  Index widest = 0;
  /// Its table starts the flat vector.
  std::optional<GridShape> grid = {};
  UpdateRule grid_rule = {};
  /// Whether this is the rest of such a network, whose inputs are the grid's features.
  bool follows_grid = false;

  [[nodiscard]] Index first_layer() const { return grid ? grid->values() : 0; }
  /// Those that every row reads: the layers' and the constants.
  [[nodiscard]] Index dense_parameters() const { return first_table - first_layer(); }
  [[nodiscard]] int depth() const { return static_cast<int>(layers.size()); }

  bool operator==(const Shapes&) const = default;
};

}  // namespace sprintnn
