// The kernels that read a hash grid's table.
#pragma once

#include "backend/cuda/kernels/grid/values.cuh"

namespace sprintnn::cuda::grid {

template <class Config>
__global__ void __launch_bounds__(kThreads) round_table(const __grid_constant__ Arguments arguments) {
  follow_earlier_kernels();
  const unsigned entry = blockIdx.x * kThreads + threadIdx.x;
  if (entry >= arguments.levels[Config::kLevels - 1].end()) return;
  const auto weights = Features<Config>::at(arguments.state.weights, entry);
  Entry<Config> rounded;
  unrolled<Config::kFeatures>([&](int i) { rounded.set(i, weights[i]); });
  Entry<Config>::at(arguments.table, entry) = rounded;
}

inline void gather_labels(const Arguments& arguments, int source, Index row) {
  const DeviceSamples& samples = arguments.samples;
  if (samples.classes != nullptr)
    arguments.batch.classes[row] = __ldg(samples.classes + samples.row_start(source, 1));
  if (samples.weights != nullptr)
    arguments.batch.weights[row] = __ldg(samples.weights + samples.row_start(source, 1));
  const Index first = samples.row_start(source, arguments.targets);
  if (samples.targets == nullptr) return;
#pragma unroll 4
  for (int i = 0; i < arguments.targets; ++i)
    arguments.batch.targets[row * arguments.targets + i] = __ldg(samples.targets + first + i);
}

/// Copies a shuffled batch once, since every level reads it twice.
template <class Config>
__global__ void __launch_bounds__(kThreads) gather(const __grid_constant__ Arguments arguments) {
  const Turn turn(arguments);
  const int row = static_cast<int>(blockIdx.x * kThreads + threadIdx.x);
  for (int i = row; i < kBoundCopies * kMostGridPairs; i += static_cast<int>(gridDim.x) * kThreads)
    arguments.pairs.bounds[i] = 0;
  if (row >= arguments.rows) return;
  const auto source = static_cast<int>(arguments.list[arguments.start + row]);
  // Both lie anywhere in memory, so they should travel at the same time.
  if (const float* const targets = arguments.samples.targets; targets != nullptr)
    prefetch_to_l2(targets + arguments.samples.row_start(source, arguments.targets));
  const auto point = Point<Config>::of_sample(arguments.samples, source);
  gather_labels(arguments, source, row);
  unrolled<Config::kAxes>(
      [&](int axis) { arguments.points[axis * arguments.pairs.pitch + row] = point.along[axis]; });
  if (row == 0 && arguments.values != nullptr) *arguments.batch.values = *arguments.values;
}

/// The share of the corners on one side along the first axis. Both lookups add the two sides last, and so
/// they give the same bits.
template <class Config>
__forceinline__ Features<Config> blend_side(GridCell<Config::kAxes> cell, bool upper,
                                            const Entry<Config>* entries) {
  cell.keep_side(upper);
  Features<Config> sums{};
  unrolled<(1 << Config::kAxes) / 2>([&](int half) {
    const Entry<Config> entry = entries[cell.entry(2 * half)];
    unrolled<Config::kFeatures>([&](int i) { sums.set(i, fmaf(cell.weight(2 * half), entry[i], sums[i])); });
  });
  return sums;
}

template <class Config>
__forceinline__ void store_features(const Arguments& arguments, int level, Index row,
                                    const Features<Config>& features) {
  const ColumnPairs& pairs = arguments.pairs;
  if constexpr (Config::kInPairs) {
    for_each_pair<Config>(pairs.features, pairs.pitch, level, row, [&]<class Pair>(int first, Pair& place) {
      Pair pair;
      unrolled<sizeof(Pair) / sizeof(pair.values[0])>([&](int i) { pair.set(i, features[first + i]); });
      place = pair;
    });
  } else {
    Features<Config>::at(arguments.batch.features, row * Config::kLevels + level) = features;
  }
}

/// Encodes `kPointsAtOnce` rows, `Apart` from each other, on one level. `blend(cell)` gives the features.
template <class Config, int Apart>
__forceinline__ void encode_rows(const Arguments& arguments, int number, const GridLevel& level, int first,
                                 int end, bool stores, auto blend) {
  Point<Config> points[kPointsAtOnce];
  unrolled<kPointsAtOnce>([&](int i) {
    const int row = min(first + i * Apart, end - 1);
    if constexpr (Config::kGathers) {
      points[i] = Point<Config>::of_row(arguments, row);
    } else {
      points[i] = Point<Config>::of_sample(arguments.samples,
                                           static_cast<int>(arguments.list[arguments.start + row]));
    }
  });
  Features<Config> features[kPointsAtOnce];
  unrolled<kPointsAtOnce>([&](int i) { features[i] = blend(points[i].cell(level)); });
  unrolled<kPointsAtOnce>([&](int i) {
    if (stores && first + i * Apart < end)
      store_features<Config>(arguments, number, first + i * Apart, features[i]);
  });
}

/// A block copies a level to shared memory, where 32 scattered entries cost a few turns and not 32.
template <class Config>
__global__ void __launch_bounds__(kOwnerThreads)
    look_up_on_chip(const __grid_constant__ Arguments arguments) {
  constexpr unsigned kPiece = sizeof(uint4);
  follow_earlier_kernels();
  const int number = own_level(arguments);
  const Index first_byte = Index{arguments.levels[number].first} * sizeof(Entry<Config>);
  const unsigned skew = first_byte % kPiece;
  const char* const from = static_cast<const char*>(arguments.table) + first_byte - skew;
  const unsigned bytes = skew + arguments.levels[number].entries * sizeof(Entry<Config>);
  for (unsigned i = threadIdx.x * kPiece; i < bytes; i += kOwnerThreads * kPiece)
    copy_async(shared_address(shared_memory()) + i, from + i);
  asm volatile("cp.async.wait_all;" ::: "memory");
  __syncthreads();

  const auto* const entries = reinterpret_cast<const Entry<Config>*>(shared_memory() + skew);
  const int each = round_up(ceil_div(arguments.rows, arguments.parts), kLanes);
  const int end = min(arguments.rows, (own_part(arguments) + 1) * each);
  with_known_kind(arguments.levels[number], [&](const GridLevel& level) {
#pragma unroll 1
    for (int first = own_part(arguments) * each + static_cast<int>(threadIdx.x); first < end;
         first += kPointsAtOnce * kOwnerThreads) {
      encode_rows<Config, kOwnerThreads>(arguments, number, level, first, end, true, [&](const auto& cell) {
        Features<Config> sums = blend_side<Config>(cell, false, entries);
        const Features<Config> upper = blend_side<Config>(cell, true, entries);
        unrolled<Config::kFeatures>([&](int i) { sums.set(i, sums[i] + upper[i]); });
        return sums;
      });
    }
  });
}

template <class Config>
__global__ void __launch_bounds__(kThreads) look_up_in_place(const __grid_constant__ Arguments arguments) {
  const int number = own_level(arguments);
  const GridLevel& level = arguments.levels[number];
  const bool upper = lane() % 2 != 0;
  const auto* const entries = static_cast<const Entry<Config>*>(arguments.table) + level.first;
  const int first = own_part(arguments) * kScatteredRows + static_cast<int>(threadIdx.x / 2);
  follow_earlier_kernels();
  encode_rows<Config, kThreads / 2>(
      arguments, number, level, first, arguments.rows, !upper, [&](const auto& cell) {
        Features<Config> sums = blend_side<Config>(cell, upper, entries);
        unrolled<Config::kFeatures>(
            [&](int i) { sums.set(i, sums[i] + __shfl_xor_sync(kAllLanes, sums[i], 1)); });
        return sums;
      });
}

/// Takes the gradient by the features back to the points.
template <class Config>
__global__ void __launch_bounds__(kThreads) return_to_points(const __grid_constant__ Arguments arguments) {
  follow_earlier_kernels();
  const int row = static_cast<int>(blockIdx.x * kThreads + threadIdx.x);
  if (row >= arguments.rows) return;
  const auto point = Point<Config>::of_row(arguments, row);
  float gradient[Config::kAxes]{};
#pragma unroll 1
  for (int number = 0; number < Config::kLevels; ++number) {
    const GridLevel& level = arguments.levels[number];
    const GridCell<Config::kAxes> cell = point.cell(level);
    const Features<Config> delta = load_deltas<Config>(arguments.pairs, number, row);
    unrolled<1 << Config::kAxes>([&](int corner) {
      const auto entry = Entry<Config>::at(arguments.table, level.first + cell.entry(corner));
      float by_weight = 0;
      unrolled<Config::kFeatures>([&](int i) { by_weight += delta[i] * entry[i]; });
      unrolled<Config::kAxes>([&](int axis) { gradient[axis] += by_weight * cell.slope(corner, axis); });
    });
  }
  unrolled<Config::kAxes>(
      [&](int axis) { arguments.point_gradients[Index{row} * Config::kAxes + axis] = gradient[axis]; });
}

}  // namespace sprintnn::cuda::grid
