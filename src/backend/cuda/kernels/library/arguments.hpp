#pragma once

#include "backend/cuda/kernels/arguments.hpp"

namespace sprintnn::cuda::library {

/// Row-major, with zeros in the columns that pad it to whole tiles.
struct Matrix {
  void* values;
  int columns;
  int pitch;
};

/// One step of a job. The kernels work on `padded_rows`, of which the job says how many are real.
struct Batch {
  Job job;
  int step;
  int padded_rows;
};

/// The neighbouring columns that one thread takes.
constexpr int kRun = 4;

}  // namespace sprintnn::cuda::library
