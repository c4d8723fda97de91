// Copies rows of the data into records, ahead of the steps. Encoding, padding, transposing and repacking are
// all this one kernel; core/input_map.hpp defines the encodings.
#pragma once

#include "backend/cuda/kernels/order.cuh"
#include "backend/cuda/kernels/records.hpp"

namespace sprintnn::cuda {

inline float encode_input(float value, const RecordField& field) {
  constexpr float kSoftClipReach = 1e9F;
  if (isnan(value)) return field.kind == FieldKind::missing ? 1 : 0;
  const float z = (value - field.shift) * field.scale;
  switch (field.kind) {
    case FieldKind::linear:
      return z;
    case FieldKind::soft_clip: {
      const float bounded = fminf(fmaxf(z, -kSoftClipReach), kSoftClipReach);
      return bounded * rsqrtf(1 + bounded * bounded * (1.0F / 9));
    }
    case FieldKind::ramp:
      return fminf(fmaxf(z, 0), 1);
    case FieldKind::equals:
      return value == field.shift ? 1 : 0;
    case FieldKind::sine:
      // A date's phase runs to thousands of radians, which needs the exact range reduction.
      return sinf(z);
    default:
      return 0;
  }
}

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
  if (field.kind != FieldKind::code)
    return __float_as_uint(field.kind == FieldKind::feature ? value : encode_input(value, field));
  if (!(value >= 0 && value < field.scale)) return ~0U;
  const int* const places = copy.places[index - copy.first_code];
  return places != nullptr ? places[static_cast<int>(value)] : static_cast<int>(value);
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
