// What the host passes to the matrix kernels. Compiled on both sides.
#pragma once

#include "backend/cuda/kernels/arguments.hpp"

namespace sprintnn::cuda::matrix {

/// The elements in the widest access, of 16 bytes.
template <class T>
constexpr int kPackLength = 16 / sizeof(T);

/// The threads of a block, in every kernel but the product's and the panel's.
constexpr int kPlainThreads = 256;
/// Each block that loads or stores a matrix takes this many rows, and leaves the sums of their columns.
constexpr int kBandRows = 16;
/// Each block that takes an update's factors out of the matrix has this many rows.
constexpr int kFactorRows = 8;

constexpr int next_power_of_two(int value) { return value <= 1 ? 1 : 2 * next_power_of_two((value + 1) / 2); }

/// How a factor's tile is copied to shared memory.
enum class Reading {
  along_depth,  ///< The terms of a sum are contiguous, so they are transposed on the way.
  across,       ///< The result's rows, or its columns, are contiguous.
  in_packs      ///< As `across`, and each line starts on a pack and is padded to whole ones.
};

template <class T>
struct DeviceFactor {
  const T* values;
  Index pitch;  ///< Between its contiguous lines.
  Index batch_stride;
};

/// The result is row-major, with nothing between its rows.
template <class T>
struct ProductArguments {
  DeviceFactor<T> left;
  DeviceFactor<T> right;
  T* result;
  Index rows;
  Index columns;
  Index depth;
};

/// These are 1-norms, with infinity in place of NaN.
template <class T>
struct Norms {
  T matrix;
  T inverse;
  T balanced;  ///< The inverse's, were the matrix balanced to a norm of 1.
};

/// Square matrices, one after another. Each is replaced by its row-major inverse.
template <class T>
struct Inversions {
  T* values;
  Norms<T>* norms;
  Index count;
  Index row_stride;
  Index column_stride;
};

struct RowRange {
  int first;
  int count;
};

/// A step of the blocked inverse. Every array has a part for each matrix, in lines of `pitch` values.
template <class T>
struct StepArguments {
  Inversions<T> matrices;
  int size;
  Index pitch;
  T* work;
  T* sums;  ///< Two lines for each band: the absolute sums of its columns, plain and balanced.
  T* row_sizes;
  T* column_sizes;
  T* weights;   ///< Positive until a column has served as a pivot, and then zero.
  int* pivots;  ///< By row, its column.
  T* messages;  ///< The panel's pivot rows, on their way from one block to the others.
  /// These two serve a matrix of several panels, which is inverted alone.
  T* packed;   ///< The panel's rows as it left them.
  T* factors;  ///< A line for each of the panel's pivot columns.
  RowRange rows;
  RowRange panel;
};

/// A pivot row is followed by its column's number, once for each warp so that no line of cache serves all.
constexpr int kMessageNumberStride = 16;
constexpr int message_length(int threads, int columns_each) {
  return threads * columns_each + round_up(threads / kLanes * kMessageNumberStride, kLanes);
}

}  // namespace sprintnn::cuda::matrix
