// The gradient of a hash grid's table. The sums are in fixed point, so they do not depend on their order. A
// point's weights add up to 1, so no sum exceeds the sum of its level's magnitudes. A bound on that total is
// 2^30 units, and so nothing can overflow.
#pragma once

#include "backend/cuda/kernels/grid/values.cuh"
#include "backend/cuda/kernels/tile_routines.cuh"

namespace sprintnn::cuda::grid {

/// For layers that leave their deltas row after row.
template <class Config>
__global__ void __launch_bounds__(kThreads) split_into_pairs(const __grid_constant__ Arguments arguments) {
  constexpr int kColumns = Config::kLevels * Config::kFeatures;
  constexpr int kPairsInSector = 4;
  const ColumnPairs& pairs = arguments.pairs;
  follow_earlier_kernels();
  const Index row = static_cast<Index>(blockIdx.x) * kThreads + threadIdx.x;
#pragma unroll kPairsInSector
  for (int pair = 0; pair < ceil_div(kColumns, 2); ++pair) {
    Values<typename Config::Number, 2> deltas{};
    unrolled<2>([&](int i) {
      if (row < arguments.rows && 2 * pair + i < kColumns)
        deltas.set(i, __ldg(arguments.batch.deltas + row * kColumns + 2 * pair + i));
    });
    if (row < arguments.rows) decltype(deltas)::at(pairs.deltas, Index{pair} * pairs.pitch + row) = deltas;
    const float sum = sum_lanes(fabsf(deltas[0]) + fabsf(deltas[1]));
    if (lane() == 0) bound_magnitudes(pairs, pair, sum);
  }
}

/// Returns the units in a 1 of the level's deltas. With `records`, it leaves the inverse for the update.
template <class Config>
__forceinline__ float units_in_one(const Arguments& arguments, int level, bool records) {
  constexpr float kUnitsInTotal = 0x1p30F;
  static_assert(kBoundCopies == kLanes);
  unsigned largest = 0;
  unrolled<ceil_div(Config::kFeatures, 2)>([&](int i) {
    const int pair = level * Config::kFeatures / 2 + i;
    largest = max(largest, __ldcg(arguments.pairs.bounds + lane() * kMostGridPairs + pair));
  });
  float total = sum_lanes(__uint_as_float(largest));
  total = total < 0x1p-90F ? 0x1p-90F : total;
  if (records && threadIdx.x == 0) arguments.units[level] = total / kUnitsInTotal;
  return kUnitsInTotal / total;
}

/// A share that is not 0 gives at least one unit, so the optimiser visits the same values on every device.
inline int in_units(float share) {
  const float least = __saturatef(fabsf(share) * 0x1p126F);
  return __float2int_rn(copysignf(fmaxf(fabsf(share), least), share));
}

/// One entry's sums. For atomics each pair is one number of 64 bits, so that one of them adds both.
template <int Features>
struct EntrySums {
  int values[Features];

  __forceinline__ void add_to(int* sums, Index entry) const {
    if constexpr (Features == 1) {
      if (values[0] != 0) atomicAdd(sums + entry, values[0]);
    } else {
      unrolled<Features / 2>([&](int i) {
        const long long pair = values[2 * i + 1] * (1LL << 32) + values[2 * i];
        if (pair != 0)
          atomicAdd(reinterpret_cast<unsigned long long*>(sums) + entry * (Features / 2) + i,
                    static_cast<unsigned long long>(pair));
      });
    }
  }

  /// Leaves 0 in their place. `entry` counts from the table's first.
  static __forceinline__ EntrySums take(int* sums, const GridLevel& level, bool is_owned, Index entry) {
    EntrySums taken;
    if (Features == 1 || is_owned) {
      int* const first = sums + Index{level.first} * (Features - 1) + entry;
      unrolled<Features>([&](int i) { taken.values[i] = first[Index{i} * level.entries]; });
      unrolled<Features>([&](int i) {
        if (taken.values[i] != 0) first[Index{i} * level.entries] = 0;
      });
    } else {
      unrolled<Features / 2>([&](int i) {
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

template <class Config>
__global__ void __launch_bounds__(kThreads) sum_by_atomics(const __grid_constant__ Arguments arguments) {
  const Turn turn(arguments);
  const int number = own_level(arguments);
  const GridLevel& level = arguments.levels[number];
  const int first = own_part(arguments) * kScatteredRows + static_cast<int>(threadIdx.x / 2);
  Point<Config> points[kPointsAtOnce];
  Features<Config> deltas[kPointsAtOnce];
  unrolled<kPointsAtOnce>([&](int i) {
    const int row = min(first + i * kThreads / 2, arguments.rows - 1);
    points[i] = Point<Config>::of_row(arguments, row);
    deltas[i] = load_deltas<Config>(arguments.pairs, number, row);
  });
  const float scale = units_in_one<Config>(arguments, number, own_part(arguments) == 0);
  unrolled<kPointsAtOnce>([&](int i) {
    if (first + i * kThreads / 2 >= arguments.rows) return;
    GridCell<Config::kAxes> cell = points[i].cell(level);
    cell.keep_side(lane() % 2 != 0);
    unrolled<(1 << Config::kAxes) / 2>([&](int half) {
      EntrySums<Config::kFeatures> shares;
      unrolled<Config::kFeatures>([&](int feature) {
        shares.values[feature] = in_units(cell.weight(2 * half) * (deltas[i][feature] * scale));
      });
      shares.add_to(arguments.sums, level.first + cell.entry(2 * half));
    });
  });
}

/// As one predicated instruction. Given an `if`, the compiler branches, and works out the address anew
/// inside.
inline void add_in_shared_memory_if(bool is_wanted, unsigned address, int term) {
  asm volatile(
      "{.reg .pred p; setp.ne.u32 p, %0, 0; @p red.shared.add.s32 [%1], %2;}" ::"r"(unsigned{is_wanted}),
      "r"(address), "r"(term));
}

/// Adds the corners of the runs of rows from `first` to `end` that fall in the task's slice.
template <class Config>
__forceinline__ void add_runs(const Arguments& arguments, const OwnerTask& task, const GridLevel& level,
                              float scale, int first, int end) {
  using Run = Values<float, kPointsAtOnce>;
  using RunOfPairs = Values<typename Config::Number, 2 * kPointsAtOnce>;
  const int column = task.level * Config::kFeatures + task.feature;
  const int runs = arguments.pairs.pitch / kPointsAtOnce;
  const unsigned sums = shared_address(shared_memory());
#pragma unroll 1
  for (int slot = first + static_cast<int>(threadIdx.x); slot < end; slot += kOwnerThreads) {
    const int run = static_cast<int>(arguments.order(slot));
    const auto deltas =
        RunOfPairs::fetch(arguments.pairs.deltas, static_cast<Index>(column / 2) * runs + run);
    Run along[Config::kAxes];
    unrolled<Config::kAxes>([&](int axis) { along[axis] = Run::fetch(arguments.points, axis * runs + run); });
    unrolled<kPointsAtOnce>([&](int i) {
      const float own = column % 2 == 0 ? deltas[2 * i] : deltas[2 * i + 1];
      const float delta = run * kPointsAtOnce + i < arguments.rows ? own * scale : 0;
      Point<Config> point;
      unrolled<Config::kAxes>([&](int axis) { point.along[axis] = along[axis][i]; });
      const GridCell<Config::kAxes> cell = point.cell(level);
      unrolled<1 << Config::kAxes>([&](int corner) {
        const unsigned entry = cell.entry(corner) - task.first_entry;
        add_in_shared_memory_if(entry < task.entries, sums + entry * sizeof(int),
                                in_units(cell.weight(corner) * delta));
      });
    });
  }
}

/// A block keeps a slice in shared memory, and passes over the corners outside it.
template <class Config>
__global__ void __launch_bounds__(kOwnerThreads) sum_in_owners(const __grid_constant__ Arguments arguments) {
  const Turn turn(arguments);
  int* const sums = reinterpret_cast<int*>(shared_memory());
  const auto run_at = [runs = ceil_div(arguments.rows, kPointsAtOnce)](Index share) {
    return static_cast<int>(share * runs / OwnerTask::kShares);
  };
#pragma unroll 1
  for (int index = arguments.task_starts[blockIdx.x]; index < arguments.task_starts[blockIdx.x + 1];
       ++index) {
    const OwnerTask task = arguments.tasks[index];
    // Each thread clears the words that it has just emptied, so no barrier is needed in between.
    for (unsigned i = threadIdx.x; i < task.entries; i += kOwnerThreads) sums[i] = 0;
    const float scale = units_in_one<Config>(
        arguments, task.level, task.first_share == 0 && task.first_entry == 0 && task.feature == 0);
    __syncthreads();
    const GridLevel& level = arguments.levels[task.level];
    with_known_kind(level, [&](const GridLevel& known) {
      add_runs<Config>(arguments, task, known, scale, run_at(task.first_share), run_at(task.end_share));
    });
    __syncthreads();
    int* const to = arguments.sums + Index{level.first} * Config::kFeatures +
                    Index{task.feature} * level.entries + task.first_entry;
    const bool is_alone = task.end_share - task.first_share == OwnerTask::kShares;
#pragma unroll 8
    for (unsigned i = threadIdx.x; i < task.entries; i += kOwnerThreads) {
      if (is_alone) to[i] = sums[i];
      if (!is_alone && sums[i] != 0) atomicAdd(to + i, sums[i]);
    }
  }
}

}  // namespace sprintnn::cuda::grid
