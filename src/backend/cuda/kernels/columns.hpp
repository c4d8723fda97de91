// What the host passes to the kernels of columns.cuh, and gets back. Compiled on both sides.
#pragma once

#include "core/arithmetic.hpp"

namespace sprintnn::cuda {

struct StridedRows {
  const float* values;
  Index rows;
  int columns;
  Index row_stride;
  Index column_stride;
};

/// Of every few rows of one column. The sums are of differences from its first row, as the host's are.
struct ColumnScan {
  double sum;
  double squares;
  float first;
  float least;
  float greatest;
  unsigned missing;
  bool whole_numbers;
};

}  // namespace sprintnn::cuda
