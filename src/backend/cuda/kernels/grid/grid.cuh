// A hash grid's kernels, in the order of a step: gather, look up, then the layers' own, sum the gradient, and
// update.
#pragma once

#include "backend/cuda/kernels/grid/encode.cuh"
#include "backend/cuda/kernels/grid/gradient.cuh"

namespace sprintnn::cuda::grid {

/// A thread advances one entry's values: those whose gradient is not 0, or else `All`.
template <class Config, class Optimizer, bool All>
__global__ void __launch_bounds__(kThreads) update(const __grid_constant__ Arguments arguments) {
  using Floats = Features<Config>;
  const unsigned entry = blockIdx.x * kThreads + threadIdx.x;
  int level = -1;
  unrolled<Config::kLevels>([&](int i) { level += entry >= arguments.levels[i].first ? 1 : 0; });
  follow_earlier_kernels();
  if (entry >= arguments.levels[Config::kLevels - 1].end()) return;
  const auto sums = EntrySums<Config::kFeatures>::take(arguments.sums, arguments.levels[level],
                                                       (arguments.owned_levels >> level & 1U) != 0, entry);
  bool is_used = All;
  unrolled<Config::kFeatures>([&](int i) { is_used = is_used || sums.values[i] != 0; });
  if (!is_used) return;
  const float unit = arguments.units[level];
  const StepValues step = arguments.values->under(arguments.rule);
  const DeviceState& state = arguments.state;
  Floats weights = Floats::at(state.weights, entry);
  Floats first = Floats::at(state.first, entry);
  Floats second = Floats::at(state.second, entry);
  Entry<Config> rounded;
  unrolled<Config::kFeatures>([&](int i) {
    if (All || sums.values[i] != 0) {
      const formula::Parameter next = Optimizer::advance({weights[i], first[i], second[i]},
                                                         static_cast<float>(sums.values[i]) * unit, step);
      weights.set(i, next.weight);
      first.set(i, next.first);
      second.set(i, next.second);
    }
    rounded.set(i, weights[i]);
  });
  Floats::at(state.first, entry) = first;
  if constexpr (!All) {
    Floats::at(state.weights, entry) = weights;
    Floats::at(state.second, entry) = second;
    if constexpr (sizeof rounded < sizeof weights) Entry<Config>::at(arguments.table, entry) = rounded;
  }
}

}  // namespace sprintnn::cuda::grid
