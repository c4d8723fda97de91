// The gradient of a hash grid's table, and its update. The sums are in fixed point, so they do not depend on
// their order. A point's weights add up to 1, so no sum exceeds the sum of its level's magnitudes. That total
// is 2^30 units, and so nothing can overflow.
#pragma once

#include "backend/cuda/kernels/formulas.cuh"
#include "backend/cuda/kernels/grid/encode.cuh"

namespace sprintnn::cuda::grid {

constexpr float kUnitsInTotal = 0x1p30F;

inline float sum_over_warp(float value) {
  for (int distance = kLanes / 2; distance > 0; distance /= 2)
    value += __shfl_xor_sync(kAllLanes, value, distance);
  return value;
}

/// Lays the deltas out level after level, so that a block which sums one level reads only that.
template <class Config>
__global__ void __launch_bounds__(kThreads) sort_by_level(const __grid_constant__ Arguments arguments) {
  using Group = LevelGroup<Config>;
  constexpr int kWarps = kThreads / kLanes;
  const Group group{};
  const LevelMajor& to = arguments.by_level;
  follow_earlier_kernels();
  typename Group::Sector magnitudes{};
  for (int slot = group.block * kThreads + static_cast<int>(threadIdx.x); slot < arguments.rows;
       slot += group.blocks * kThreads) {
    // The magnitudes are summed in the rows' own order, so that shuffling changes no bit of the unit.
    auto deltas = group.load(arguments.batch.deltas, slot);
    repeat<kSectorFloats>([&](int i) { magnitudes[i] += fabsf(deltas[i]); });
    const unsigned row = to.order(slot);
    if (!to.order.is_identity()) deltas = group.load(arguments.batch.deltas, row);
    group.for_each_level([&](int level, int first) {
      Group::Entry::at(to.deltas, static_cast<Index>(level) * to.pitch + slot) = Group::part(deltas, first);
    });
    if (group.number > 0) continue;
    const auto point = Floats<Config::kAxes>::at(arguments.batch.points, row);
    repeat<Config::kAxes>(
        [&](int axis) { to.points[static_cast<Index>(axis) * to.pitch + slot] = point[axis]; });
  }
  auto* const of_warps = reinterpret_cast<float*>(shared_memory());
  group.for_each_level([&](int /*level*/, int first) {
    float largest = 0;
    repeat<Config::kFeatures>([&](int i) {
      // Unlike fmaxf, this keeps NaN.
      const float sum = sum_over_warp(magnitudes[first + i]);
      largest = largest < sum || isnan(sum) ? sum : largest;
    });
    if (lane() == 0) of_warps[first * kWarps + threadIdx.x / kLanes] = largest;
  });
  __syncthreads();
  group.for_each_level([&](int level, int first) {
    if (static_cast<int>(threadIdx.x) != first) return;
    float sum = 0;
    repeat<kWarps>([&](int warp) { sum += of_warps[first * kWarps + warp]; });
    to.magnitudes[level * kMostParts + group.block] = sum;
  });
}

/// A share that is not 0 gives at least one unit, so the optimiser visits the same values on every device.
inline int in_units(float share) {
  return share == 0 ? 0 : __float2int_rn(copysignf(fmaxf(fabsf(share), 1), share));
}

/// One entry's sums. In global memory, each pair is one number of 64 bits, to which one atomic adds both.
template <int Features>
struct EntrySums {
  int values[Features];

  __forceinline__ void add_to(int* sums, Index entry) const {
    if constexpr (Features == 1) {
      if (values[0] != 0) atomicAdd(sums + entry, values[0]);
    } else {
      repeat<Features / 2>([&](int i) {
        const long long pair = values[2 * i + 1] * (1LL << 32) + values[2 * i];
        if (pair != 0)
          atomicAdd(reinterpret_cast<unsigned long long*>(sums) + entry * (Features / 2) + i,
                    static_cast<unsigned long long>(pair));
      });
    }
  }

  /// Leaves 0 in their place.
  static __forceinline__ EntrySums take(int* sums, Index entry) {
    EntrySums taken;
    if constexpr (Features == 1) {
      taken.values[0] = sums[entry];
      if (taken.values[0] != 0) sums[entry] = 0;
    } else {
      repeat<Features / 2>([&](int i) {
        long long& place = reinterpret_cast<long long*>(sums)[entry * (Features / 2) + i];
        const long long pair = place;
        if (pair != 0) place = 0;
        taken.values[2 * i] = static_cast<int>(pair);
        taken.values[2 * i + 1] = static_cast<int>((pair - taken.values[2 * i]) >> 32);
      });
    }
    return taken;
  }
};

/// Calls `visit(entry, shares)` for each corner of the task's points, where `shares()` gives its `EntrySums`.
template <class Config, int Threads>
__forceinline__ void for_each_share(const Arguments& arguments, const SumTask& task, auto visit) {
  const LevelMajor& from = arguments.by_level;
  float total = 0;
  for (int part = lane(); part < from.parts; part += kLanes)
    total += from.magnitudes[task.level * kMostParts + part];
  total = sum_over_warp(total);
  total = total < 0x1p-90F ? 0x1p-90F : total;
  if (threadIdx.x == 0 && task.part == 0 && task.first_entry == 0)
    arguments.units[task.level] = total / kUnitsInTotal;
  const float scale = kUnitsInTotal / total;
  const GridLevel level = arguments.levels[task.level];
  const int each = round_up(ceil_div(arguments.rows, task.parts), kLanes);
  const int end = min(arguments.rows, (task.part + 1) * each);
#pragma unroll 2
  for (int slot = task.part * each + static_cast<int>(threadIdx.x); slot < end; slot += Threads) {
    auto delta =
        Floats<Config::kFeatures>::at(from.deltas, static_cast<Index>(task.level) * from.pitch + slot);
    repeat<Config::kFeatures>([&](int i) { delta[i] *= scale; });
    float point[Config::kAxes];
    repeat<Config::kAxes>(
        [&](int axis) { point[axis] = from.points[static_cast<Index>(axis) * from.pitch + slot]; });
    const GridCell<Config::kAxes> cell(level, point, Config::kSmooth);
    repeat<1 << Config::kAxes>([&](int corner) {
      visit(cell.entry(corner), [&] {
        EntrySums<Config::kFeatures> shares;
        repeat<Config::kFeatures>(
            [&](int i) { shares.values[i] = in_units(cell.weight(corner) * delta[i]); });
        return shares;
      });
    });
  }
}

template <class Config>
__global__ void __launch_bounds__(kThreads) sum_by_atomics(const __grid_constant__ Arguments arguments) {
  follow_earlier_kernels();
  const SumTask task = arguments.tasks[blockIdx.x];
  const unsigned first = arguments.levels[task.level].first;
  for_each_share<Config, kThreads>(
      arguments, task, [&](unsigned entry, auto shares) { shares().add_to(arguments.sums, first + entry); });
}

/// A block keeps a slice of one level in shared memory, and passes over the corners outside it.
template <class Config>
__global__ void __launch_bounds__(kOwnerThreads) sum_in_owners(const __grid_constant__ Arguments arguments) {
  follow_earlier_kernels();
  const SumTask task = arguments.tasks[blockIdx.x];
  int* const slice = reinterpret_cast<int*>(shared_memory());
  for (unsigned i = threadIdx.x; i < task.entries * Config::kFeatures; i += kOwnerThreads) slice[i] = 0;
  __syncthreads();
  for_each_share<Config, kOwnerThreads>(arguments, task, [&](unsigned entry, auto shares) {
    entry -= task.first_entry;
    if (entry >= task.entries) return;
    const auto own = shares();
    repeat<Config::kFeatures>([&](int i) { atomicAdd(slice + i * task.entries + entry, own.values[i]); });
  });
  __syncthreads();
  const unsigned first = arguments.levels[task.level].first + task.first_entry;
  for (unsigned entry = threadIdx.x; entry < task.entries; entry += kOwnerThreads) {
    EntrySums<Config::kFeatures> sums;
    repeat<Config::kFeatures>([&](int i) { sums.values[i] = slice[i * task.entries + entry]; });
    sums.add_to(arguments.sums, first + entry);
  }
}

/// A thread advances one entry's values: those whose gradient is not 0, or else `All`.
template <class Config, class Optimizer, bool All>
__global__ void __launch_bounds__(kThreads) update(const __grid_constant__ Arguments arguments) {
  using Entry = Floats<Config::kFeatures>;
  follow_earlier_kernels();
  const unsigned entry = blockIdx.x * kThreads + threadIdx.x;
  const GridLevel& last = arguments.levels[Config::kLevels - 1];
  if (entry >= last.first + last.entries) return;
  const auto sums = EntrySums<Config::kFeatures>::take(arguments.sums, entry);
  bool is_used = All;
  repeat<Config::kFeatures>([&](int i) { is_used = is_used || sums.values[i] != 0; });
  if (!is_used) return;
  int level = -1;
  repeat<Config::kLevels>([&](int i) { level += entry >= arguments.levels[i].first ? 1 : 0; });
  const float unit = arguments.units[level];
  const StepValues step = arguments.values->under(arguments.rule);
  const DeviceState& state = arguments.state;
  Entry weights = Entry::at(state.weights, entry);
  Entry first = Entry::at(state.first, entry);
  Entry second = Entry::at(state.second, entry);
  repeat<Config::kFeatures>([&](int i) {
    if (!All && sums.values[i] == 0) return;
    const formula::Parameter next = Optimizer::advance({weights[i], first[i], second[i]},
                                                       static_cast<float>(sums.values[i]) * unit, step);
    weights[i] = next.weight;
    first[i] = next.first;
    second[i] = next.second;
  });
  Entry::at(state.first, entry) = first;
  if constexpr (!All) {
    Entry::at(state.weights, entry) = weights;
    Entry::at(state.second, entry) = second;
  }
}

}  // namespace sprintnn::cuda::grid
