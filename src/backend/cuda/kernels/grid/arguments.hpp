// What the host passes to a hash grid's kernels. Compiled on both sides.
#pragma once

#include "backend/cuda/kernels/arguments.hpp"
#include "backend/cuda/kernels/column_pairs.hpp"

namespace sprintnn::cuda::grid {

constexpr int kThreads = 256;
/// Of a block that fills a multiprocessor's shared memory with a part of the table.
constexpr int kOwnerThreads = 1024;
/// In global memory, two lanes share a point. Their corners are neighbours along the first axis, and so
/// mostly lie in one sector.
constexpr int kScatteredRows = kThreads / 2 * kPointsAtOnce;

/// An owner sums one feature of some entries of a level, over a part of the batch.
struct OwnerTask {
  /// The parts' ends count in so many equal shares of the batch.
  static constexpr int kShares = 1024;

  int level;
  int feature;
  unsigned first_entry;
  unsigned entries;
  int first_share;
  int end_share;
};

/// One batch, row after row, as the layers after the grid read it.
struct Batch {
  /// These two are null if the layers take `ColumnPairs`.
  float* features;
  float* deltas;
  float* targets;
  int* classes;
  float* weights;
  /// A copy of the step's, so that those layers get the same job in every step and need no upload.
  StepValues* values;
};

struct Arguments {
  GridLevel levels[kMostGridLevels];  // NOLINT(modernize-avoid-c-arrays): shared with device code.
  DeviceSamples samples;
  RowList list;
  Index start;  ///< Of the batch, in the list.
  int rows;
  int targets;  ///< In a row.
  DeviceState state;
  /// What the lookups read: the weights, or their copy in bfloat16.
  void* table;
  Batch batch;
  ColumnPairs pairs;
  /// The batch's points, scaled, axis after axis and `pairs.pitch` apart.
  float* points;

  /// A bit for each level of this launch, and the blocks that share each.
  unsigned own_levels;
  int parts;
  /// Whether it reads nothing that the kernel just before it writes, and so need not wait for that.
  bool overlaps;

  /// A bit for each level that owners sum.
  unsigned owned_levels;
  /// Owner b has those from `task_starts[b]` to `task_starts[b + 1]`.
  const OwnerTask* tasks;
  const int* task_starts;
  /// In which owners take the runs of `kPointsAtOnce` rows.
  Permutation order;
  /// The table's gradient in fixed point, which is 0 between steps, and what each level's 1 stands for. A
  /// level that owners sum lies feature after feature.
  int* sums;
  float* units;
  const StepValues* values;
  UpdateRule rule;
  float* point_gradients;
};

}  // namespace sprintnn::cuda::grid
