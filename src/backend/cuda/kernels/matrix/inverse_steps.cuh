// The steps of matrix/inversion_steps.hpp, apart from the panel and the update's product. A zero pivot stops
// nothing: it leaves NaN, which the norms then show.
#pragma once

#include "backend/cuda/kernels/matrix/numbers.cuh"

namespace sprintnn::cuda::matrix {

constexpr int kPlainWarps = kPlainThreads / kLanes;

/// The rows that a block loads or stores.
template <class T>
struct Band {
  Index matrix;
  int first;
  int count;
  T* values;  ///< The caller's matrix.
  T* work;
  T* sums;

  explicit Band(const StepArguments<T>& step) {
    const int bands = ceil_div(step.size, kBandRows);
    matrix = blockIdx.x / bands;
    first = static_cast<int>(blockIdx.x % bands) * kBandRows;
    count = min(kBandRows, step.size - first);
    values = step.matrices.values + matrix * step.size * step.size;
    work = step.work + (matrix * step.size + first) * step.pitch;
    sums = step.sums + 2 * step.pitch * blockIdx.x;
  }
};

template <class T>
__global__ void __launch_bounds__(kPlainThreads) load_rows(const __grid_constant__ StepArguments<T> step) {
  const Band<T> band(step);
  const auto entry = [&](int row, int column) {
    const Index place = (band.first + row) * step.matrices.row_stride + column * step.matrices.column_stride;
    return row < band.count && column < step.size ? band.values[place] : 0;
  };
  T* const row_weights = reinterpret_cast<T*>(shared_memory());
  follow_earlier_kernels();
  if (band.first == 0 && threadIdx.x == 0) step.matrices.norms[band.matrix] = {};

  constexpr int kLanesEach = kPlainThreads / kBandRows;
  const int own = threadIdx.x / kLanesEach;
  T size = 0;
#pragma unroll 16
  for (int column = threadIdx.x % kLanesEach; column < step.size; column += kLanesEach)
    size += magnitude(entry(own, column));
  for (int distance = kLanesEach / 2; distance > 0; distance /= 2)
    size += __shfl_xor_sync(kAllLanes, size, distance);
  if (threadIdx.x % kLanesEach == 0) {
    row_weights[own] = own < band.count ? 1 / size : 0;
    if (own < band.count) step.row_sizes[band.matrix * step.pitch + band.first + own] = size;
  }
  __syncthreads();

  for (int column = threadIdx.x; column < step.pitch; column += kPlainThreads) {
    T values[kBandRows];
#pragma unroll
    for (int row = 0; row < kBandRows; ++row) values[row] = entry(row, column);
    T plain = 0;
    T balanced = 0;
#pragma unroll
    for (int row = 0; row < kBandRows; ++row) {
      if (row < band.count) band.work[row * step.pitch + column] = values[row];
      plain += magnitude(values[row]);
      balanced += magnitude(values[row]) * row_weights[row];
    }
    band.sums[column] = plain;
    band.sums[step.pitch + column] = balanced;
  }
}

/// Row i becomes row `pivots[i]` of the inverse, and column `pivots[j]` its column j.
template <class T>
__global__ void __launch_bounds__(kPlainThreads) store_rows(const __grid_constant__ StepArguments<T> step) {
  const Band<T> band(step);
  const int* const pivots = step.pivots + band.matrix * step.pitch;
  follow_earlier_kernels();
  int places[kBandRows];
  T scales[kBandRows];
#pragma unroll
  for (int row = 0; row < kBandRows; ++row) {
    places[row] = pivots[band.first + min(row, band.count - 1)];
    scales[row] = step.column_sizes[band.matrix * step.pitch + places[row]];
  }
  for (int column = threadIdx.x; column < step.size; column += kPlainThreads) {
    const T* const from = band.work + pivots[column];
    T values[kBandRows];
#pragma unroll
    for (int row = 0; row < kBandRows; ++row) values[row] = row < band.count ? from[row * step.pitch] : 0;
    T plain = 0;
    T balanced = 0;
#pragma unroll
    for (int row = 0; row < kBandRows; ++row) {
      // Adding zero turns the elimination's -0 into 0.
      if (row < band.count) band.values[Index{places[row]} * step.size + column] = values[row] + 0;
      plain += magnitude(values[row]);
      balanced += magnitude(values[row]) * scales[row];
    }
    band.sums[column] = plain;
    band.sums[step.pitch + column] = balanced;
  }
}

/// The bits of values that are not negative have the values' order, and a maximum has no rounding to vary.
template <class T>
void raise_norm(T& norm, T column_sum) {
  atomicMax(reinterpret_cast<Bits<T>*>(&norm), bits_of(nan_as_infinity(column_sum)));
}

/// Adds up the bands' sums: of the matrix, into its norm and its columns' weights, or of the inverse, into
/// its norms. A block takes a column for each lane, and its warps share the bands.
template <class T, bool OfInverse>
__global__ void __launch_bounds__(kPlainThreads)
    add_up_columns(const __grid_constant__ StepArguments<T> step) {
  const int bands = ceil_div(step.size, kBandRows);
  const int blocks = ceil_div(step.size, kLanes);
  const Index matrix = blockIdx.x / blocks;
  const int column = static_cast<int>(blockIdx.x % blocks) * kLanes + lane();
  auto* const parts = reinterpret_cast<Pack<T, 2>*>(shared_memory());
  follow_earlier_kernels();
  T plain = 0;
  T balanced = 0;
#pragma unroll 4
  for (int band = warp(); band < bands; band += kPlainWarps) {
    const T* const sums = step.sums + 2 * step.pitch * (matrix * bands + band) + min(column, step.size - 1);
    plain += sums[0];
    balanced += sums[step.pitch];
  }
  parts[threadIdx.x] = {plain, balanced};
  __syncthreads();
  if (threadIdx.x >= kLanes || column >= step.size) return;
  for (int part = 1; part < kPlainWarps; ++part) {
    plain += parts[part * kLanes + lane()].at[0];
    balanced += parts[part * kLanes + lane()].at[1];
  }
  Norms<T>& norms = step.matrices.norms[matrix];
  const Index place = matrix * step.pitch + column;
  if (OfInverse) {
    raise_norm(norms.inverse, plain);
    raise_norm(norms.balanced, balanced * step.row_sizes[place]);
  } else {
    raise_norm(norms.matrix, plain);
    step.column_sizes[place] = balanced;
    step.weights[place] = pivot_weight(balanced);
  }
}

template <class T>
__global__ void clear_messages(const __grid_constant__ StepArguments<T> step) {
  constexpr int kWidth = kPackLength<T>;
  follow_earlier_kernels();
  Pack<Bits<T>, kWidth> pack;
#pragma unroll
  for (int i = 0; i < kWidth; ++i) pack.at[i] = kEmptyWord<T>;
  reinterpret_cast<decltype(pack)*>(step.messages)[Index{blockIdx.x} * blockDim.x + threadIdx.x] = pack;
}

/// The rows' entries in the panel's pivot columns are taken out of them, and become the update's left factor.
/// A warp takes a sector's worth of rows in each of a few columns.
template <class T>
__global__ void __launch_bounds__(kPlainThreads) take_factors(const __grid_constant__ StepArguments<T> step) {
  const int row = step.rows.first + static_cast<int>(blockIdx.x * kFactorRows + threadIdx.x % kFactorRows);
  follow_earlier_kernels();
  if (row >= step.rows.first + step.rows.count) return;
  constexpr int kStride = kPlainThreads / kFactorRows;
  constexpr int kAtOnce = 4;
  for (int first = threadIdx.x / kFactorRows; first < step.panel.count; first += kAtOnce * kStride) {
    T* entries[kAtOnce];
    T values[kAtOnce];
#pragma unroll
    for (int i = 0; i < kAtOnce; ++i) {
      if (first + i * kStride >= step.panel.count) break;
      entries[i] = step.work + row * step.pitch + step.pivots[step.panel.first + first + i * kStride];
      values[i] = *entries[i];
    }
#pragma unroll
    for (int i = 0; i < kAtOnce; ++i) {
      if (first + i * kStride >= step.panel.count) break;
      step.factors[(first + i * kStride) * step.pitch + row] = values[i];
      *entries[i] = 0;
    }
  }
}

}  // namespace sprintnn::cuda::matrix
