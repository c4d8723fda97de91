// What the host passes to the kernels of a Gram matrix. Compiled on both sides.
#pragma once

#include "backend/cuda/kernels/arguments.hpp"

namespace sprintnn::cuda::gram {

constexpr int kBlock = 64;
constexpr int kThreads = 256;
constexpr int kSolverThreads = 1024;
/// A product reads its factors in slabs of this depth, which pass through a ring in shared memory.
constexpr int kSlab = 16;
constexpr int kSlabPitch = kSlab + 4;
constexpr int kStages = 3;
constexpr int kRingBytes = kStages * 2 * kBlock * kSlabPitch * static_cast<int>(sizeof(double));

/// Both squares are padded to whole blocks, and only their blocks on and below the diagonal are used.
struct Matrices {
  double* sum;
  double* diagonal;
  /// On its diagonal it has the inverses of its blocks, so that dividing by one is a product too.
  double* factor;
  int size;
  int pitch;
};

/// A `CholeskyStep`, and what it waits for.
struct Task {
  int first_row;
  int rows;
  int column;
  int first_term;
  int end_term;
  int first_wait;
  int waits;
};

struct Wait {
  int worker;
  unsigned count;
};

struct Factoring {
  Matrices matrices;
  const double* added;
  /// Worker w has the tasks from `starts[w]` to `starts[w + 1]`.
  const Task* tasks;
  const int* starts;
  const Wait* waits;
  /// Whether it has failed, and then each worker's count of finished tasks. They start at 0.
  unsigned* progress;
};

}  // namespace sprintnn::cuda::gram
