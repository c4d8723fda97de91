// What the kernels of a hash grid share. Their `Config` is generated, with the constants kAxes, kLevels,
// kFeatures and kSmooth, and the type `Number`, which is float or Bfloat16. With kGathers, `gather` has
// copied the batch's points. With kInPairs, the layers read the features as `ColumnPairs`.
#pragma once

#include "backend/cuda/kernels/bf16.cuh"
#include "backend/cuda/kernels/column_pairs.cuh"
#include "backend/cuda/kernels/grid/arguments.hpp"
#include "backend/cuda/kernels/unrolled.cuh"

namespace sprintnn::cuda::grid {

using Bfloat16 = unsigned short;

inline float widened(float number) { return number; }
inline float widened(Bfloat16 number) { return __uint_as_float(unsigned{number} << 16U); }
inline void narrow(float value, float& number) { number = value; }
inline void narrow(float value, Bfloat16& number) { number = round_to_bf16_pair(value, 0); }

/// Numbers that move in as few instructions as their count allows, which is a power of two.
template <class Number, int Count>
struct alignas(sizeof(Number) * Count < sizeof(uint4) ? sizeof(Number) * Count : sizeof(uint4)) Values {
  Number values[Count];

  float operator[](int i) const { return widened(values[i]); }
  void set(int i, float value) { narrow(value, values[i]); }
  static Values& at(void* array, Index index) { return static_cast<Values*>(array)[index]; }

  /// Past the multiprocessor's own cache, which a kernel that has not waited may find out of date.
  static Values fetch(const void* array, Index index) {
    const Values* const place = static_cast<const Values*>(array) + index;
    Values result;
    if constexpr (sizeof(Values) < sizeof(uint4)) {
      unrolled<Count>([&](int i) { result.values[i] = __ldcg(place->values + i); });
    } else {
      unrolled<sizeof(Values) / sizeof(uint4)>([&](int i) {
        const uint4 piece = __ldcg(reinterpret_cast<const uint4*>(place) + i);
        memcpy(reinterpret_cast<char*>(&result) + i * sizeof piece, &piece, sizeof piece);
      });
    }
    return result;
  }
};

/// An entry of the table, and a row's features or deltas on one level.
template <class Config>
using Entry = Values<typename Config::Number, Config::kFeatures>;
template <class Config>
using Features = Values<float, Config::kFeatures>;

/// Calls `visit(first feature, the row's numbers from it on)` for each pair that holds some of a level.
template <class Config>
__forceinline__ void for_each_pair(void* pairs, int pitch, int level, Index row, auto visit) {
  constexpr int kEach = Config::kFeatures > 1 ? 2 : 1;
  unrolled<Config::kFeatures / kEach>([&](int i) {
    const int column = level * Config::kFeatures + i * kEach;
    const Index place = (static_cast<Index>(column / 2) * pitch + row) * 2 + column % 2;
    visit(i * kEach, Values<typename Config::Number, kEach>::at(pairs, place / kEach));
  });
}

template <class Config>
__forceinline__ Features<Config> load_deltas(const ColumnPairs& pairs, int level, Index row) {
  Features<Config> deltas;
  for_each_pair<Config>(pairs.deltas, pairs.pitch, level, row, [&]<class Pair>(int first, const Pair& place) {
    const Pair pair = Pair::fetch(&place, 0);
    unrolled<sizeof(Pair) / sizeof(pair.values[0])>([&](int i) { deltas.set(first + i, pair[i]); });
  });
  return deltas;
}

template <class Config>
struct Point {
  float along[Config::kAxes];

  static __forceinline__ Point of_row(const Arguments& arguments, int row) {
    Point point;
    unrolled<Config::kAxes>(
        [&](int axis) { point.along[axis] = __ldcg(arguments.points + axis * arguments.pairs.pitch + row); });
    return point;
  }

  static __forceinline__ Point of_sample(const DeviceSamples& samples, int source) {
    Point point;
    unrolled<Config::kAxes>([&](int axis) {
      const Index place = samples.row_start(source, Config::kAxes) + axis;
      const float value = samples.bytes != nullptr ? samples.bytes[place] : samples.floats[place];
      point.along[axis] = (value - __ldg(samples.shift + axis)) * __ldg(samples.scale + axis);
    });
    return point;
  }

  [[nodiscard]] __forceinline__ GridCell<Config::kAxes> cell(const GridLevel& level) const {
    return {level, along, Config::kSmooth};
  }
};

/// Calls `visit(level)` in one of two places, so that the compiler knows whether it is hashed.
__forceinline__ void with_known_kind(GridLevel level, auto visit) {
  if (level.hashed) {
    level.hashed = true;
    visit(level);
  } else {
    level.hashed = false;
    visit(level);
  }
}

/// Neighbouring blocks take the same level, which then stays in the caches.
inline int own_level(const Arguments& arguments) {
  return static_cast<int>(__fns(arguments.own_levels, 0, static_cast<int>(blockIdx.x) / arguments.parts + 1));
}

inline int own_part(const Arguments& arguments) { return static_cast<int>(blockIdx.x) % arguments.parts; }

/// Stands for `follow_earlier_kernels`. A kernel that overlaps the one before it waits only at its end, so
/// that those after it still follow both.
class Turn {
 public:
  explicit Turn(const Arguments& arguments) : overlaps_(arguments.overlaps) {
    overlaps_ ? admit_next_kernel() : follow_earlier_kernels();
  }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() {
    if (overlaps_ && blockIdx.x + 1 == gridDim.x) follow_earlier_kernels();
  }

 private:
  bool overlaps_;
};

}  // namespace sprintnn::cuda::grid
