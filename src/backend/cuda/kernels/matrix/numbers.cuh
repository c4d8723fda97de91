// What the matrix kernels need of float and double alike.
#pragma once

#include "backend/cuda/kernels/matrix/arguments.hpp"
#include "backend/cuda/kernels/sync.cuh"

namespace sprintnn::cuda::matrix {

/// Values that move in one access.
template <class T, int Length>
struct alignas(Length * sizeof(T)) Pack {
  T at[Length];
};

template <int Length, class T>
Pack<T, Length>& pack_at(T* address) {
  return *reinterpret_cast<Pack<T, Length>*>(address);
}

inline unsigned bits_of(float value) { return __float_as_uint(value); }
inline unsigned long long bits_of(double value) { return __double_as_longlong(value); }
inline float from_bits(unsigned bits) { return __uint_as_float(bits); }
inline double from_bits(unsigned long long bits) { return __longlong_as_double(bits); }

template <class T>
using Bits = decltype(bits_of(T()));

/// A NaN in either type, which marks the places in a panel's buffer of messages that are still empty.
template <class T>
constexpr Bits<T> kEmptyWord = ~Bits<T>{0};

template <class T>
unsigned leading_bits(T value) {
  return static_cast<unsigned>(bits_of(value) >> (8 * sizeof(T) - 32));
}

inline float magnitude(float value) { return fabsf(value); }
inline double magnitude(double value) { return fabs(value); }

template <class T>
T infinity() {
  return from_bits(0x7f800000U);
}

template <class T>
T nan_as_infinity(T value) {
  return value < infinity<T>() ? value : infinity<T>();
}

/// From the absolute sum of a column, once the rows are balanced.
template <class T>
T pivot_weight(T column_size) {
  const T weight = 1 / column_size;
  return weight > 0 && weight < infinity<T>() ? weight : 1;
}

/// A candidate's merit and its column in one word, so that one maximum finds a pivot. The column takes the
/// place of the merit's last bits, so of two nearly equal candidates the earlier wins.
template <int Columns>
struct PivotKey {
  static constexpr unsigned kColumnBits = next_power_of_two(Columns) - 1;

  unsigned word;

  template <class T>
  static unsigned of(T value, T weight, int column) {
    return (leading_bits(magnitude(value) * weight) & ~kColumnBits) | (kColumnBits - column);
  }

  /// NaN can make padding win, and must still lead to no access out of bounds.
  [[nodiscard]] int column(int size) const { return min(static_cast<int>(~word & kColumnBits), size - 1); }

  /// What the pivot's row is multiplied by. If no candidate had any merit, or the pivot has overflowed, it is
  /// NaN, which spreads over the whole result.
  template <class T>
  [[nodiscard]] T row_scale(T pivot) const {
    const T scale = -1 / pivot;
    return word > kColumnBits && magnitude(pivot) < infinity<T>() ? scale : from_bits(0x7fffffffU);
  }
};

}  // namespace sprintnn::cuda::matrix
