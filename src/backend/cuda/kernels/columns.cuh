// Looks at a table that its owner keeps on the GPU, so that the host need not copy it.
#pragma once

#include "backend/cuda/kernels/columns.hpp"
#include "core/random.hpp"

namespace sprintnn::cuda {

/// A thread takes every `stripes`th row of one column. Neighbours read neighbouring values in either layout.
extern "C" __global__ void scan_columns(StridedRows table, int stripes, ColumnScan* scans) {
  const Index thread = static_cast<Index>(blockIdx.x) * blockDim.x + threadIdx.x;
  if (thread >= static_cast<Index>(stripes) * table.columns) return;
  const bool by_rows = table.column_stride == 1;
  const Index column = by_rows ? thread % table.columns : thread / stripes;
  const Index stripe = by_rows ? thread / table.columns : thread % stripes;
  const float* const values = table.values + column * table.column_stride;
  const float infinity = __uint_as_float(0x7f800000);
  ColumnScan scan{0, 0, values[0], infinity, -infinity, 0, true};
  for (Index row = stripe; row < table.rows; row += stripes) {
    const float value = values[row * table.row_stride];
    const double difference = static_cast<double>(value) - scan.first;
    scan.sum += difference;
    scan.squares += difference * difference;
    scan.least = fminf(scan.least, value);
    scan.greatest = fmaxf(scan.greatest, value);
    scan.missing += isnan(value) ? 1 : 0;
    scan.whole_numbers = scan.whole_numbers && value == floorf(value);
  }
  scans[column * stripes + stripe] = scan;
}

extern "C" __global__ void pick_rows(StridedRows table, RowOrder order, float* picked) {
  const Index i = static_cast<Index>(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i >= order.count * table.columns) return;
  picked[i] =
      table.values[order[i / table.columns] * table.row_stride + i % table.columns * table.column_stride];
}

}  // namespace sprintnn::cuda
