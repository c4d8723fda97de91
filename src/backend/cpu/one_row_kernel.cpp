// The layers of row_predictor.hpp.
#include <cmath>
#include <numeric>

#include "backend/cpu/elementwise.hpp"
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
HWY_INLINE void sum_outputs(const RowLayer& layer, int first, int terms, RowScratch& scratch) {
  const float* const weights = layer.memory.view().data;
  for (; first + kVectors * kLanes <= layer.stride; first += kVectors * kLanes) {
    Vector sums[kVectors];  // NOLINT(modernize-avoid-c-arrays): std::array lacks this instruction set.
#pragma GCC unroll 8
    for (int v = 0; v < kVectors; ++v)
      sums[v] = load(weights + Index{layer.inputs} * layer.stride + first + v * kLanes).v;
    for (int term = 0; term < terms; ++term) {
      const Real factor = scratch.factors[term];
      const float* const row = weights + Index{scratch.offsets[term]} * layer.stride + first;
#pragma GCC unroll 8
      for (int v = 0; v < kVectors; ++v) sums[v] = hn::MulAdd(factor.v, load(row + v * kLanes).v, sums[v]);
    }
#pragma GCC unroll 8
    for (int v = 0; v < kVectors; ++v) store(sums[v], &scratch.output[first + v * kLanes]);
  }
  if constexpr (kVectors > 1) sum_outputs<kVectors / 2>(layer, first, terms, scratch);
}

/// Returns how many are not zero.
int list_factors(const RowLayer& layer, RowScratch& scratch) {
  const std::span<const float> inputs = std::span(scratch.input).first(layer.inputs);
  float mean = 0;
  float scale = 1;
  if (layer.layer.normalize) {
    const auto count = static_cast<float>(layer.inputs);
    mean = std::accumulate(inputs.begin(), inputs.end(), 0.0F) / count;
    float variance = 0;
    for (const float value : inputs) variance += (value - mean) * (value - mean) / count;
    scale = 1 / std::sqrt(variance + kNormalizeEpsilon);
  }
  float* const factors = scratch.factors.data();
  int* const offsets = scratch.offsets.data();
  int terms = 0;
  for (int i = 0; i < std::ssize(inputs); ++i) {
    const float factor = (inputs[i] - mean) * scale;
    factors[terms] = factor;
    offsets[terms] = i;
    terms += factor != 0 ? 1 : 0;
  }
  return terms;
}

}  // namespace

void run_row_here(std::span<const RowLayer> layers, RowScratch& scratch) {
  for (const RowLayer& layer : layers) {
    sum_outputs<8>(layer, 0, list_factors(layer, scratch), scratch);
    const UnaryRoutine activate(layer.layer.activation);
    activate(scratch.output.data(), scratch.output.data(), nullptr, layer.stride);
    for (int i = 0; layer.layer.residual && i < layer.inputs; ++i) scratch.output[i] += scratch.input[i];
    std::swap(scratch.input, scratch.output);
  }
}

}  // namespace sprintnn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sprintnn::cpu {

HWY_EXPORT(run_row_here);

void run_row(std::span<const RowLayer> layers, RowScratch& scratch) {
  HWY_DYNAMIC_DISPATCH(run_row_here)(layers, scratch);
}

}  // namespace sprintnn::cpu
#endif
