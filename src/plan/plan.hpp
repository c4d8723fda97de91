// A plan says which worker runs which tiles of which kernels, in what order, and what it waits for. A worker
// is a thread on the CPU and a block on the GPU.
#pragma once

#include <vector>

#include "graph/kernel_graph.hpp"

namespace sprintnn {

/// What the planner needs to know of a device.
struct Machine {
  int workers = 1;
  /// The most workers that can share one tile of rows, each computing some of its columns.
  int max_team = 1;
  /// The most tiles of rows in one task.
  int max_row_tiles = 1;
  /// The most tiles in one patch.
  int max_patch_tiles = 1;
  /// A patch's overheads, in units of the time to compute one of its tiles: to fetch the operand of one row
  /// or column of tiles, and to start at all.
  double operand_cost = 0;
  double patch_cost = 0;
};

/// Counted in tiles.
struct Range {
  Index first = 0;
  Index count = 0;

  [[nodiscard]] Index end() const { return first + count; }
};

/// In a stage of rows, a task takes its rows through all the stage's kernels. In a stage of patches it is
/// one patch of `kernel`.
struct TileTask {
  Range rows;
  Range columns = {};
  KernelId kernel = 0;
};

/// Every worker with tasks in `stage` must have finished them, `lag` steps ago.
struct Wait {
  int stage = 0;
  int lag = 0;
};

/// Kernels that run without any worker waiting for another.
struct Stage {
  Domain domain = Domain::rows;
  std::vector<KernelId> kernels;
  std::vector<Wait> waits;
  /// Workers in each team; the members of a team are neighbours, and have the same tasks.
  int team = 1;
  /// Each worker's tasks, in order.
  std::vector<std::vector<TileTask>> tasks;

  [[nodiscard]] int busy_workers() const;
};

enum class Place {
  worker,  ///< Only the task that wrote it reads it, so it need not leave the worker or its team.
  shared   ///< Other workers read it.
};

struct Plan {
  KernelGraph graph;
  int workers = 1;
  std::vector<Stage> stages;
  std::vector<Place> places;  ///< By tensor.
};

Plan make_plan(KernelGraph graph, const Machine& machine);

}  // namespace sprintnn
