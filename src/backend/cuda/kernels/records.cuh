// Copies rows of the data into records, ahead of the steps. Encoding, padding, transposing and repacking are
// all this one kernel.
#pragma once

#include "backend/cuda/kernels/order.cuh"
#include "backend/cuda/kernels/records.hpp"

namespace sprintnn::cuda {

/// The shared encodings, on one float at a time.
namespace encoding {

inline float sqrt(float x) { return sqrtf(x); }
// A date's phase runs to thousands of radians, which needs the exact range reduction.
inline float sin(float x) { return sinf(x); }
inline float clamp(float x, float low, float high) { return fminf(fmaxf(x, low), high); }
inline bool is_nan(float x) { return isnan(x); }
inline bool is_equal(float a, float b) { return a == b; }
inline float as_number(bool condition) { return condition ? 1 : 0; }
inline float zero_where(bool condition, float x) { return condition ? 0 : x; }

#define SPRINTNN_FORMULA __forceinline__
#include "expr/encodings.inl"
#undef SPRINTNN_FORMULA

}  // namespace encoding

/// The bits of value `index` of the record for the data's row `row`.
inline unsigned record_value(const RowCopy& copy, Index row, int index) {
  const RecordField field = copy.fields[index];
  const DeviceSamples& from = copy.from;
  if (field.kind == FieldKind::zero) return 0;
  if (field.kind == FieldKind::label) return __ldg(from.classes + row);
  if (field.kind == FieldKind::weight) return __float_as_uint(__ldg(from.weights + row));
  if (field.kind == FieldKind::target)
    return __float_as_uint(__ldg(from.targets + row * copy.targets + field.source));

  const Index place = from.column_pitch != 0 ? static_cast<Index>(field.source) * from.column_pitch + row
                                             : row * copy.features + field.source;
  const float value =
      from.bytes != nullptr ? static_cast<float>(__ldg(from.bytes + place)) : __ldg(from.floats + place);
  if (field.kind == FieldKind::feature) return __float_as_uint(value);
  if (field.shape == InputShape::quantile) {
    float sum = 0;
    for (int i = 0; i < kQuantileRamps; ++i) {
      const Ramp ramp = copy.ramps[field.first_ramp + i];
      sum += encoding::quantile_term(value, ramp.shift, ramp.scale, ramp.height);
    }
    return __float_as_uint(sum);
  }
  if (field.kind == FieldKind::encoded)
    return __float_as_uint(encoding::encode(field.shape, value, field.shift, field.scale));
  return value >= 0 && value < field.scale ? static_cast<int>(value) : -1;
}

/// Neighbouring threads write neighbouring values, and a block takes whole rows.
extern "C" __global__ void copy_rows(const __grid_constant__ RowCopy copy) {
  const Index first = static_cast<Index>(blockIdx.x) * copy.block_rows;
  const int values = static_cast<int>(min(copy.list.count - first, Index{copy.block_rows})) * copy.record;
  unsigned* const to = reinterpret_cast<unsigned*>(copy.to) + first * copy.record;
  for (unsigned i = threadIdx.x; i < values; i += blockDim.x) {
    const unsigned row = i / copy.record;
    to[i] = record_value(copy, copy.list[first + row], static_cast<int>(i - row * copy.record));
  }
}

}  // namespace sprintnn::cuda
