// How a GPU sums the gradient of each level of a hash grid. A coarse level is a few hot entries, at which
// global atomics queue. A fine one is a cold scatter, for which many owners would each read every point. The
// sums are integers, so no mapping changes a bit of them.
#pragma once

#include <optional>
#include <vector>

#include "core/grid_shape.hpp"
#include "core/input_map.hpp"
#include "core/random.hpp"
#include "core/samples.hpp"

namespace sprintnn::divergence {

/// The batch, and the GPU; by default an H100.
struct GridUsage {
  Index batch = 0;
  int multiprocessors = 132;
  int shared_bytes = 232448;
  /// Of a value in the table that the lookups read.
  int number_bytes = 2;
  double alpha = 1e-3;
};

struct LevelMapping {
  /// Whether blocks each own a slice of the level in shared memory. Otherwise it gets global atomics.
  bool owned = false;
  /// Of each feature.
  unsigned slices = 0;
  unsigned slice_entries = 0;
  /// The means for a warp's request to one corner: in the table, and in the owners' shared memory.
  double sectors = 0;
  double turns = 0;
  /// The adds of one step to the level's hottest line exceed this with a probability of at most alpha.
  double hottest_adds = 0;
  /// For each slice, the time that one owner would take over the whole batch.
  std::vector<double> pass_microseconds = {};
  /// Each with the whole GPU.
  double owners_microseconds = 0;
  double atomics_microseconds = 0;
};

struct GridMapping {
  /// So many of the coarsest levels are copied to shared memory for the lookups.
  int levels_on_chip = 0;
  /// Whether the gradient takes the points in a random order, so that a warp's lanes do not share a cell.
  bool shuffles = false;
  /// The multiprocessors that are owners. The atomics, which wait for the cache, run meanwhile on the others.
  int owners = 0;
  double ordered_microseconds = 0;
  double shuffled_microseconds = 0;
  std::vector<LevelMapping> levels = {};
};

/// Warps of points, each as `kMostGridAxes` coordinates: some as a batch has them, and as many at random.
struct PointSample {
  std::vector<float> ordered;
  std::vector<float> shuffled;
};

/// From the first batch of `order`. Rows that lie on a GPU give `unknown_points`.
PointSample sample_points(const Samples& samples, const InputMap& map, const RowOrder& order, Index batch);
/// Points that fill the unit box evenly, and come in a random order.
PointSample uniform_points();
/// The same in the order that is worst for owners, since shuffling costs little and that order much.
PointSample unknown_points();

/// What a benchmark sets in place of the analysis.
struct ForcedGridMapping {
  /// So many of the coarsest levels get owners.
  std::optional<int> owned_levels = {};
  std::optional<bool> shuffles = {};
  /// At most so many.
  std::optional<int> levels_on_chip = {};
};

/// It does not depend on the points, so a prediction needs no sample of them.
int levels_on_chip(const GridShape& grid, const GridUsage& usage, const ForcedGridMapping& forced = {});
/// What an owner takes to clear and to empty a slice.
double microseconds_to_own(unsigned entries);

GridMapping map_grid(const GridShape& grid, const GridUsage& usage, const PointSample& points,
                     const ForcedGridMapping& forced = {});

}  // namespace sprintnn::divergence
