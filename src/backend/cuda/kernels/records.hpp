// What the host passes to `copy_rows`. Compiled on both sides.
#pragma once

#include "backend/cuda/kernels/arguments.hpp"
#include "core/input_shape.hpp"

namespace sprintnn::cuda {

enum class FieldKind : unsigned char { encoded, feature, code, target, label, weight, zero };

/// How to work out one value of a record.
struct alignas(16) RecordField {
  FieldKind kind = FieldKind::zero;
  InputShape shape = InputShape::linear;  ///< Of an encoded feature.
  int source = 0;                         ///< A column of the features or of the targets.
  float shift = 0;
  float scale = 0;     ///< For a code, the number of categories.
  int first_ramp = 0;  ///< Among the copy's, for the `quantile` shape.
};

struct RowCopy {
  DeviceSamples from;
  RowList list;
  int features;  ///< In a row of `from`.
  int targets;
  const RecordField* fields;
  const Ramp* ramps;
  int record;
  float* to;
  int block_rows;
};

}  // namespace sprintnn::cuda
