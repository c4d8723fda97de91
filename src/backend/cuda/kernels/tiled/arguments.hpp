#pragma once

#include "backend/cuda/kernels/arguments.hpp"
#include "backend/cuda/kernels/warp_cover.hpp"

namespace sprintnn::cuda::tiled {

constexpr int kComputeWarps = kPatchWarps;
/// One more warp fetches, and another signals.
constexpr int kThreads = (kComputeWarps + 2) * kLanes;

/// A tensor in global memory, a row of tiles after another. A form that no reader needs is null.
struct StoredTensor {
  char* operands;   ///< In the product's precision.
  char* fragments;  ///< In float32. A gradient's parts follow each other.
  int width;
  bool streamed;
  bool discarded;  ///< Whether this kernel drops it from the cache once it has read it.
};

/// One of the graph's kernels. Its tensors are in the order of the operation's members.
struct alignas(16) KernelArguments {
  StoredTensor first;
  StoredTensor second;
  StoredTensor result;
  StoredTensor slope;
  LayerLayout layer;  ///< For a constant, `weights` is its place in the flat state.
  PeriodicColumns periodic;
  int routine;
  int layer_index;  ///< Or the embedding's, or the stream of an activation's dropout.
  int parts;
  float dropout_or_gate;
};

/// A box of tiles.
struct alignas(16) Task {
  int kernel;
  int row;
  int rows;
  int column;
  int columns;
  int depth;
  int depths;
  int part;
  int first_wait;
  int waits;
  int signals;
  int index;  ///< In the plan.
};

/// A task waits until `progress[worker]` reaches `step * per_step + count`.
struct Wait {
  int worker;
  int per_step;
  int count;
};

/// Keeps each worker's count in a sector of its own.
struct alignas(32) Progress {
  unsigned finished;
};

/// A kernel launch goes through tasks [first, end), each block taking its share; a persistent one gives
/// worker w those from `starts[w]` to `starts[w + 1]`.
struct Arguments {
  const Job* job;
  const KernelArguments* kernels;
  const Task* tasks;
  int first;
  int end;
  int step;
  int first_row_tile;  ///< Of this rank's share of the batch.
  char* packed_weights;
  DeviceState state;
  double* losses;  ///< For each tile of rows, one for each warp.
  const int* starts;
  const Wait* waits;
  Progress* progress;
};

/// What the fetching warp hands to the others.
struct Assignment {
  Task task;
  KernelArguments kernel;
};

constexpr int kMostSlots = 6;
/// As far as the fetching warp can be ahead: a task for each slot, one being finished, one being fetched and
/// one being looked up.
constexpr int kQueueLength = kMostSlots + 3;

/// The start of shared memory.
struct alignas(128) SharedHeader {
  unsigned long long barriers[2 * kMostSlots];  // NOLINT(modernize-avoid-c-arrays): shared with device code.
  Job job;
  Assignment queue[kQueueLength];                            // NOLINT(modernize-avoid-c-arrays)
  alignas(16) float partial_sums[kComputeWarps][kTileArea];  // NOLINT(modernize-avoid-c-arrays)
};

}  // namespace sprintnn::cuda::tiled
