#pragma once

namespace sprintnn {

/// In microseconds.
struct Costs {
  double tile_product = 1;  ///< Multiplying two tiles.
  double tile_move = 0;     ///< Reading or writing a tile that is not on the worker's chip.
  double task = 0;          ///< Starting one.
  double hand_over = 0;     ///< From the end of a task to the start of one that waited for it.
};

/// What the planner needs to know of a device.
struct Machine {
  int workers = 1;
  /// The most workers that can share one tile of rows in a fused chain, each computing some of its columns.
  int max_team = 1;
  /// The limits on a task, in tiles.
  int max_row_tiles = 1;
  int max_side = 1 << 20;
  int max_patch_tiles = 1;
  /// A gradient's last column, the biases', is alone in its tile and cheap, so it joins the patch before it.
  bool merges_bias_column = false;
  /// A worker computes this many tiles at once, so fewer are no quicker.
  int parallel_tiles = 1;
  /// Under `tiles` a worker alternates between this many blocks of rows, so that it has work while it waits
  /// for its own last result to be handed over.
  int interleave = 1;
  /// A fused chain can keep a sum over its rows on the chip.
  bool accumulates = false;
  /// Only kernels with `shares` are fused, for teams of `max_team`.
  bool chains_only_shared = false;
  bool recomputes = false;
  bool reuses_buffers = false;
  /// Whether a task goes to the worker that holds its input, where that costs nothing.
  bool affinity = true;
  /// The cache that the workers share, counted in tiles; 0 if it takes no hints.
  double cache_tiles = 0;
  Costs costs = {};
};

/// Teams grow only into idle workers, and only while a chain's first product, of `column_tiles`, gives every
/// member two tiles.
constexpr int team_size(const Machine& machine, long long row_tiles, long long column_tiles) {
  int team = 1;
  while (2 * team <= machine.max_team && 2 * team * row_tiles <= machine.workers && 4 * team <= column_tiles)
    team *= 2;
  return team;
}

/// Takes each kernel whole, and stores every tensor in a buffer of its own.
constexpr Machine kOneWorker{.max_row_tiles = 1 << 14, .max_patch_tiles = 1 << 30, .costs = {.task = 1}};

}  // namespace sprintnn
