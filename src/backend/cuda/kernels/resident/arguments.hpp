#pragma once

#include "backend/cuda/kernels/arguments.hpp"

namespace sprintnn::cuda::resident {

/// Each of its tiles has a warp of the block that owns it.
using Patch = WeightPatch;

/// A panel of ones, which stands in for the input of the biases.
constexpr int kOnesPanel = 0;

/// The windows that start among one table's sorted uses from `first` to `end`.
struct UseSpan {
  int table;
  int first;
  int end;
};

struct WorkerTasks {
  int first_row_tile;
  int row_tiles;
  int first_patch;
  int patches;
  int first_span;
  int spans;
};

/// How many blocks have finished each phase, over all steps. Apart, so that polling one does not slow the
/// other.
struct PhaseCounters {
  alignas(256) unsigned rows;
  alignas(256) unsigned patches;
};

struct Arguments {
  Job job;  ///< Its stamps are two for each block: rows, then patches.
  const WorkerTasks* workers;
  char* packed_weights;
  DeviceState state;
  // The rest is for training.
  const Patch* patches;
  const UseSpan* spans;
  char* input_deltas;  ///< As fragments, for the embeddings.
  char* published;     ///< Panels of `row_tiles` tiles, one panel for each tile of a tensor's columns.
  PhaseCounters* counters;
  double* losses;  ///< One for each computing warp.
  int row_tiles;
  unsigned row_blocks;  ///< Blocks with rows.
  unsigned owners;      ///< Blocks with patches or spans.
};

}  // namespace sprintnn::cuda::resident
