// The kernels that read a hash grid's table. `Config` is generated, with the constants kAxes, kLevels,
// kFeatures and kSmooth.
#pragma once

#include "backend/cuda/kernels/grid/arguments.hpp"
#include "backend/cuda/kernels/sync.cuh"

namespace sprintnn::cuda::grid {

template <int Count>
__forceinline__ void repeat(auto visit) {
#pragma unroll
  for (int i = 0; i < Count; ++i) visit(i);
}

/// Floats that move in as few instructions as their number allows.
template <int Count>
struct alignas(Count % 4 == 0   ? 16
               : Count % 2 == 0 ? 8
                                : 4) Floats {
  float values[Count];

  float& operator[](int i) { return values[i]; }
  float operator[](int i) const { return values[i]; }
  static Floats& at(float* array, Index index) { return reinterpret_cast<Floats*>(array)[index]; }
};

/// The levels that one thread takes. Neighbouring blocks take the same ones, which then stay in the caches.
template <class Config>
struct LevelGroup {
  static constexpr int kSize = kSectorFloats / Config::kFeatures;
  static constexpr int kCount = ceil_div(Config::kLevels, kSize);
  static constexpr bool kAllWhole = Config::kLevels % kSize == 0;
  using Entry = Floats<Config::kFeatures>;
  using Sector = Floats<kSectorFloats>;

  int blocks = static_cast<int>(gridDim.x) / kCount;  ///< Of each group.
  int number = static_cast<int>(blockIdx.x) / blocks;
  int block = static_cast<int>(blockIdx.x) % blocks;

  /// Calls `visit(level, its first place in a sector)`.
  __forceinline__ void for_each_level(auto visit) const {
    repeat<kSize>([&](int i) {
      if (kAllWhole || number * kSize + i < Config::kLevels) visit(number * kSize + i, i * Config::kFeatures);
    });
  }

  [[nodiscard]] __forceinline__ Sector load(float* rows, Index row) const {
    if constexpr (kAllWhole) return Sector::at(rows, row * kCount + number);
    Sector sector{};
    for_each_level([&](int level, int first) {
      const Entry entry = Entry::at(rows, row * Config::kLevels + level);
      repeat<Config::kFeatures>([&](int i) { sector[first + i] = entry[i]; });
    });
    return sector;
  }

  __forceinline__ void store(const Sector& sector, float* rows, Index row) const {
    if constexpr (kAllWhole) {
      Sector::at(rows, row * kCount + number) = sector;
    } else {
      for_each_level([&](int level, int first) {
        Entry::at(rows, row * Config::kLevels + level) = part(sector, first);
      });
    }
  }

  static __forceinline__ Entry part(const Sector& sector, int first) {
    Entry entry;
    repeat<Config::kFeatures>([&](int i) { entry[i] = sector[first + i]; });
    return entry;
  }
};

inline void gather_labels(const Arguments& arguments, int source, Index row) {
  const DeviceSamples& samples = arguments.samples;
  if (samples.classes != nullptr)
    arguments.batch.classes[row] = samples.classes[samples.row_start(source, 1)];
  if (samples.weights != nullptr)
    arguments.batch.weights[row] = samples.weights[samples.row_start(source, 1)];
  const Index first = samples.row_start(source, arguments.targets);
  for (int i = 0; samples.targets != nullptr && i < arguments.targets; ++i)
    arguments.batch.targets[row * arguments.targets + i] = samples.targets[first + i];
}

/// Gathers a batch, with the grid's features in place of its points.
template <class Config>
__global__ void __launch_bounds__(kThreads) encode(const __grid_constant__ Arguments arguments) {
  using Group = LevelGroup<Config>;
  const Group group{};
  follow_earlier_kernels();
  const int row = group.block * kThreads + static_cast<int>(threadIdx.x);
  if (row >= arguments.rows) return;
  const DeviceSamples& samples = arguments.samples;
  const auto source = static_cast<int>(arguments.list[arguments.start + row]);
  Floats<Config::kAxes> point;
  repeat<Config::kAxes>([&](int axis) {
    const Index place = samples.row_start(source, Config::kAxes) + axis;
    const float value = samples.bytes != nullptr ? samples.bytes[place] : samples.floats[place];
    point[axis] = (value - samples.shift[axis]) * samples.scale[axis];
  });
  typename Group::Sector features{};
  group.for_each_level([&](int number, int first) {
    const GridLevel& level = arguments.levels[number];
    const GridCell<Config::kAxes> cell(level, point.values, Config::kSmooth);
    repeat<1 << Config::kAxes>([&](int corner) {
      const auto entry = Group::Entry::at(arguments.state.weights, level.first + cell.entry(corner));
      repeat<Config::kFeatures>([&](int i) { features[first + i] += cell.weight(corner) * entry[i]; });
    });
  });
  group.store(features, arguments.batch.features, row);
  if (group.number > 0) return;
  Floats<Config::kAxes>::at(arguments.batch.points, row) = point;
  gather_labels(arguments, source, row);
  if (row == 0 && arguments.values != nullptr) *arguments.batch.values = *arguments.values;
}

/// Takes the gradient by the features back to the points.
template <class Config>
__global__ void __launch_bounds__(kThreads) return_to_points(const __grid_constant__ Arguments arguments) {
  using Entry = Floats<Config::kFeatures>;
  using Point = Floats<Config::kAxes>;
  follow_earlier_kernels();
  const Index row = static_cast<Index>(blockIdx.x) * kThreads + threadIdx.x;
  if (row >= arguments.rows) return;
  const Point point = Point::at(arguments.batch.points, row);
  Point gradient{};
#pragma unroll 1
  for (int number = 0; number < Config::kLevels; ++number) {
    const GridLevel& level = arguments.levels[number];
    const GridCell<Config::kAxes> cell(level, point.values, Config::kSmooth);
    const Entry delta = Entry::at(arguments.batch.deltas, row * Config::kLevels + number);
    repeat<1 << Config::kAxes>([&](int corner) {
      const Entry entry = Entry::at(arguments.state.weights, level.first + cell.entry(corner));
      float by_weight = 0;
      repeat<Config::kFeatures>([&](int i) { by_weight += delta[i] * entry[i]; });
      repeat<Config::kAxes>([&](int axis) { gradient[axis] += by_weight * cell.slope(corner, axis); });
    });
  }
  repeat<Config::kAxes>(
      [&](int axis) { arguments.point_gradients[row * Config::kAxes + axis] = gradient[axis]; });
}

}  // namespace sprintnn::cuda::grid
