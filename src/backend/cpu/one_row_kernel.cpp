// The matrix-vector product of row_predictor.hpp.
#include "backend/cpu/row_predictor.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/one_row_kernel.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace sprintnn::cpu::HWY_NAMESPACE {
namespace {

/// Sums `kVectors` vectors of outputs at a time while that many are left, and then half as many.
template <int kVectors>
HWY_INLINE void sum_outputs(const RowLayer& layer, int first, int terms, const NonzeroInputs& inputs,
                            float* outputs) {
  const float* const weights = layer.memory.view().data;
  for (; first + kVectors * kLanes <= layer.stride; first += kVectors * kLanes) {
    Vector sums[kVectors];  // NOLINT(modernize-avoid-c-arrays): std::array lacks this instruction set.
#pragma GCC unroll 8
    for (int v = 0; v < kVectors; ++v)
      sums[v] = load(weights + Index{layer.inputs} * layer.stride + first + v * kLanes).v;
    for (int term = 0; term < terms; ++term) {
      const Real factor = inputs.values[term];
      const float* const row = weights + Index{inputs.places[term]} * layer.stride + first;
#pragma GCC unroll 8
      for (int v = 0; v < kVectors; ++v) sums[v] = hn::MulAdd(factor.v, load(row + v * kLanes).v, sums[v]);
    }
#pragma GCC unroll 8
    for (int v = 0; v < kVectors; ++v) store(sums[v], outputs + first + v * kLanes);
  }
  if constexpr (kVectors > 1) sum_outputs<kVectors / 2>(layer, first, terms, inputs, outputs);
}

}  // namespace

void multiply_row_here(const RowLayer& layer, const float* inputs, float* outputs, NonzeroInputs& scratch) {
  float* const values = scratch.values.data();
  int* const places = scratch.places.data();
  int terms = 0;
  for (int i = 0, count = layer.inputs; i < count; ++i) {
    const float value = inputs[i];
    values[terms] = value;
    places[terms] = i;
    terms += value != 0 ? 1 : 0;
  }
  sum_outputs<8>(layer, 0, terms, scratch, outputs);
}

}  // namespace sprintnn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sprintnn::cpu {

HWY_EXPORT(multiply_row_here);

void multiply_row(const RowLayer& layer, const float* inputs, float* outputs, NonzeroInputs& scratch) {
  HWY_DYNAMIC_DISPATCH(multiply_row_here)(layer, inputs, outputs, scratch);
}

}  // namespace sprintnn::cpu
#endif
