// Inverts matrices of up to 32 x 32 in registers. A sub-warp takes a matrix, and each lane a column, so
// memory is read once and written once.
#pragma once

#include "backend/cuda/kernels/matrix/numbers.cuh"

namespace sprintnn::cuda::matrix {

template <int Lanes>
struct SubWarp {
  template <class T>
  static T from(int member, T value) {
    return __shfl_sync(kAllLanes, value, member, Lanes);
  }

  template <class T>
  static T largest(T value) {
    if constexpr (Lanes == kLanes && sizeof(T) == sizeof(unsigned)) {
      return __reduce_max_sync(kAllLanes, value);
    } else {
#pragma unroll
      for (int distance = Lanes / 2; distance > 0; distance /= 2)
        value = max(value, __shfl_xor_sync(kAllLanes, value, distance));
      return value;
    }
  }

  /// The values must not be negative, so that their order is that of their bits.
  template <class T>
  static T norm(T column_sum) {
    return from_bits(largest(bits_of(nan_as_infinity(column_sum))));
  }

  /// Gives member i the sub-warp's sum of `values[i]`. Each round halves the values that a lane still holds.
  template <int Half = Lanes / 2, class T>
  static T own_sum(T (&values)[Lanes]) {
    if constexpr (Half == 0) {
      return values[0];
    } else {
      const bool upper = (threadIdx.x & Half) != 0;
#pragma unroll
      for (int i = 0; i < Half; ++i) {
        const T low = values[i];
        const T high = values[i + Half];
        values[i] = (upper ? high : low) + __shfl_xor_sync(kAllLanes, upper ? low : high, Half);
      }
      return own_sum<Half / 2>(values);
    }
  }
};

template <class T, int Size>
__global__ void __launch_bounds__(kPlainThreads)
    invert_small(const __grid_constant__ Inversions<T> matrices) {
  constexpr int kMembers = next_power_of_two(Size);
  using Lanes = SubWarp<kMembers>;
  using Key = PivotKey<kMembers>;
  const Index matrix = (Index{blockIdx.x} * kPlainThreads + threadIdx.x) / kMembers;
  const int member = threadIdx.x % kMembers;
  const bool real = matrix < matrices.count && member < Size;
  T* const values = matrices.values + matrix * Size * Size;

  T column[Size];
  T sizes[kMembers] = {};
  T plain = 0;
#pragma unroll
  for (int i = 0; i < Size; ++i) {
    column[i] = real ? values[i * matrices.row_stride + member * matrices.column_stride] : 0;
    sizes[i] = magnitude(column[i]);
    plain += sizes[i];
  }
  const T matrix_norm = Lanes::norm(plain);
  const T row_size = Lanes::own_sum(sizes);
  const T row_weight = 1 / row_size;
  T column_size = 0;
#pragma unroll
  for (int i = 0; i < Size; ++i) column_size += magnitude(column[i]) * Lanes::from(i, row_weight);

  T weight = real ? pivot_weight(column_size) : 0;
  int pivot_of_row = 0;  // Of the row with this lane's number.
  int row_of_pivot = 0;  // That which took this lane's column.
  // The rows move up by one in each step, so the pivot row is always the first and the loop need not unroll.
#pragma unroll 1
  for (int row = 0; row < Size; ++row) {
    const Key key{Lanes::largest(Key::of(column[0], weight, member))};
    const int pivot = key.column(Size);
    const bool chosen = member == pivot;
    if (chosen) {
      weight = 0;
      row_of_pivot = row;
    }
    if (member == row) pivot_of_row = pivot;
    const T scaled = key.row_scale(Lanes::from(pivot, column[0])) * (chosen ? -1 : column[0]);
#pragma unroll
    for (int i = 1; i < Size; ++i)
      column[i - 1] = Lanes::from(pivot, column[i]) * scaled + (chosen ? 0 : column[i]);
    column[Size - 1] = scaled;
  }

  const T size_of_pivot = Lanes::from(pivot_of_row, column_size);
  T balanced = 0;
  plain = 0;
#pragma unroll
  for (int i = 0; i < Size; ++i) {
    const int row = Lanes::from(i, pivot_of_row);
    // Adding zero turns the elimination's -0 into 0.
    if (real) values[row * Size + row_of_pivot] = column[i] + 0;
    plain += magnitude(column[i]);
    balanced += magnitude(column[i]) * Lanes::from(i, size_of_pivot);
  }
  balanced *= Lanes::from(row_of_pivot, row_size);
  const Norms<T> norms{matrix_norm, Lanes::norm(real ? plain : 0), Lanes::norm(real ? balanced : 0)};
  if (real && member == 0) matrices.norms[matrix] = norms;
}

}  // namespace sprintnn::cuda::matrix
