// What the host passes to a hash grid's kernels. Compiled on both sides.
#pragma once

#include "backend/cuda/kernels/arguments.hpp"
#include "core/grid_cell.hpp"

namespace sprintnn::cuda::grid {

constexpr int kThreads = 256;
constexpr int kOwnerThreads = 1024;
/// A thread takes as many levels of a point as fill one sector of its features.
constexpr int kSectorFloats = 8;
/// The most blocks that share the sum of one level's magnitudes.
constexpr int kMostParts = 256;

/// One block's share of a level's gradient: one of `parts` of the batch, and for an owner a slice of the
/// entries.
struct SumTask {
  int level;
  int part;
  int parts;
  unsigned first_entry;
  unsigned entries;
};

/// One batch, row after row, as the layers after the grid read it.
struct Batch {
  float* points;
  float* features;
  float* targets;
  int* classes;
  float* weights;
  /// The gradient by the features, which those layers leave.
  float* deltas;
  /// A copy of the step's, so that those layers get the same job in every step and need no upload.
  StepValues* values;
};

/// The same deltas and points, level after level and axis after axis, `pitch` rows apart.
struct LevelMajor {
  float* deltas;
  float* points;
  int pitch;
  /// Slot i holds row `order(i)`.
  Permutation order;
  /// For each level, `parts` partial sums of its deltas' magnitudes.
  float* magnitudes;
  int parts;
};

struct Arguments {
  GridLevel levels[kMostGridLevels];  // NOLINT(modernize-avoid-c-arrays): shared with device code.
  DeviceSamples samples;
  RowList list;
  Index start;  ///< Of the batch, in the list.
  int rows;
  int targets;  ///< In a row.
  DeviceState state;
  Batch batch;
  LevelMajor by_level;
  const SumTask* tasks;
  /// The table's gradient in fixed point, which is 0 between steps, and what each level's 1 stands for.
  int* sums;
  float* units;
  const StepValues* values;
  UpdateRule rule;
  float* point_gradients;
};

}  // namespace sprintnn::cuda::grid
