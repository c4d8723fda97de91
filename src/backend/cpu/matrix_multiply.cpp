#include <unistd.h>

#include <numeric>

#include "backend/cpu/matrix_kernels.hpp"
#include "backend/cpu/matrix_ops.hpp"
#include "matrix/threads.hpp"
#include "matrix/views.hpp"

namespace sprintnn::cpu {
namespace {

/// Packing would cost more than all of a product this small.
constexpr Index kMostUnpackedMultiplyAdds = 64;
/// With this many tasks each, threads finish close enough together.
constexpr Index kPlentyOfTasks = 8;

template <class T>
void multiply_tiny(const MatrixView<T>& left, const MatrixView<T>& right, T* product) {
  for (Index row = 0; row < left.rows; ++row) {
    for (Index column = 0; column < right.columns; ++column) {
      T sum = 0;
      for (Index term = 0; term < left.columns; ++term)
        sum += entry(left, row, term) * entry(right, term, column);
      *product++ = sum;
    }
  }
}

/// A block twice as wide halves the passes over the left factor. That pays if the cache holds it, and if each
/// thread has enough rows to repay packing it.
template <class T>
Index packed_columns(Index rows_each) {
  static const bool kLargeCache = sysconf(_SC_LEVEL2_CACHE_SIZE) >= 1 << 20U;
  return kLargeCache && rows_each >= 512 ? 2 * kPackedColumns<T> : kPackedColumns<T>;
}

template <class T>
void multiply_in_parts(const MatrixView<T>& left, const MatrixView<T>& right, T* product, int threads) {
  const Index batch = product_batch(left, right);
  const Index rows = left.rows;
  const Index columns = right.columns;
  const Index depth = left.columns;
  const auto each = static_cast<double>(rows * columns) * static_cast<double>(depth);
  // A thin product takes as long as one that fills the registers.
  const auto padded = static_cast<double>(round_up(rows, 4) * round_up(columns, kLine<T>)) *
                      static_cast<double>(std::max<Index>(depth, 16));
  threads = threads_worth_using(padded * static_cast<double>(batch), threads);

  // Dividing the columns is free, while every part of the rows packs the right factor anew.
  const Index widest = packed_columns<T>(rows / threads);
  const Index column_parts = ceil_div(columns, widest);
  const Index whole_parts = batch * column_parts;
  const Index row_parts =
      whole_parts >= kPlentyOfTasks * threads
          ? 1
          : std::min(threads / std::gcd<Index>(threads, whole_parts), ceil_div(rows, kTallestMicroPanel));
  const Index parts = column_parts * row_parts;
  const Index runs = std::min(batch, kPlentyOfTasks * kPlentyOfTasks * threads);

  const Index room =
      std::min(depth, kPackedDepth) * std::min(round_up(columns, kWidestColumnPanel<T>), widest);
  const Scratch<T> packed(room * threads);
  share_out(runs * parts, threads, [&](int thread, Index task) {
    const Index across = task % column_parts;
    const Index down = task % parts / column_parts;
    const Index row = part_start(rows, kTallestMicroPanel, row_parts, down);
    const Index height = part_start(rows, kTallestMicroPanel, row_parts, down + 1) - row;
    const Index column = part_start(columns, kWidestColumnPanel<T>, column_parts, across);
    const Index width = part_start(columns, kWidestColumnPanel<T>, column_parts, across + 1) - column;
    const Index end = part_start(batch, 1, runs, task / parts + 1);
    for (Index index = part_start(batch, 1, runs, task / parts); index < end; ++index) {
      T* const result = product + (index * rows + row) * columns + column;
      const MatrixView<T> own_left = submatrix(matrix_at(left, index), row, 0, height, depth);
      const MatrixView<T> own_right = submatrix(matrix_at(right, index), 0, column, depth, width);
      if (each <= kMostUnpackedMultiplyAdds) {
        multiply_tiny(own_left, own_right, result);
      } else {
        multiply_part(ProductPart<T>{own_left, own_right, result, columns, packed.get() + thread * room});
      }
    }
  });
}

/// Whether `multiply_by_vectors` takes this pair, and is the quicker way.
template <class T>
bool suits_vectors(const MatrixView<T>& matrices, const MatrixView<T>& vectors) {
  return vectors.columns == 1 && vectors.row_stride == 1 &&
         (matrices.column_stride == 1 || matrices.row_stride == 1) &&
         matrices.rows * matrices.columns > kMostUnpackedMultiplyAdds;
}

template <class T>
void multiply_by_vectors(const MatrixView<T>& matrices, const MatrixView<T>& vectors, T* product,
                         int threads) {
  // Fetching an entry takes as long as several multiply-adds from the cache.
  constexpr double kEntryCost = 6;
  const Index batch = product_batch(matrices, vectors);
  const Index rows = matrices.rows;
  threads = threads_worth_using(
      kEntryCost * static_cast<double>(batch * rows) * static_cast<double>(matrices.columns), threads);
  // The parts are even shares of the whole batch's lines of results.
  const Index lines = ceil_div(rows, kLine<T>);
  share_out(threads, threads, [&](int /*thread*/, Index part) {
    const Index end = part_start(batch * lines, 1, threads, part + 1);
    for (Index line = part_start(batch * lines, 1, threads, part), count = 0; line < end; line += count) {
      const Index index = line / lines;
      const Index row = line % lines * kLine<T>;
      count = std::min(end - line, lines - line % lines);
      multiply_vector(submatrix(matrix_at(matrices, index), row, 0, std::min(count * kLine<T>, rows - row),
                                matrices.columns),
                      matrix_at(vectors, index).data, product + index * rows + row);
    }
  });
}

}  // namespace

template <class T>
void multiply_matrices(const MatrixView<T>& left, const MatrixView<T>& right, T* product, int threads) {
  if (suits_vectors(left, right)) {
    multiply_by_vectors(left, right, product, threads);
  } else if (suits_vectors(transposed(right), transposed(left))) {
    multiply_by_vectors(transposed(right), transposed(left), product, threads);
  } else {
    multiply_in_parts(left, right, product, threads);
  }
}

template void multiply_matrices(const MatrixView<float>&, const MatrixView<float>&, float*, int);
template void multiply_matrices(const MatrixView<double>&, const MatrixView<double>&, double*, int);

}  // namespace sprintnn::cpu
