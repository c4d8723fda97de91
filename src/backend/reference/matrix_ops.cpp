#include "backend/reference/matrix_ops.hpp"

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "matrix/views.hpp"

namespace sprintnn::reference {
namespace {

/// By column, the sum of |entry| × its row's factor.
template <class T>
std::vector<double> weighted_column_sums(const MatrixView<T>& matrix, const std::vector<double>& factors) {
  std::vector<double> sums(matrix.columns);
  for (Index row = 0; row < matrix.rows; ++row) {
    for (Index column = 0; column < matrix.columns; ++column)
      sums[column] += std::abs(entry(matrix, row, column)) * factors[row];
  }
  return sums;
}

template <class T>
double one_norm(const MatrixView<T>& matrix) {
  const std::vector<double> sums = weighted_column_sums(matrix, std::vector<double>(matrix.rows, 1));
  return std::accumulate(sums.begin(), sums.end(), 0.0, worse_of);
}

/// Leaves in `work` the inverse's rows, in the order that it returns.
template <class T>
std::vector<Index> eliminate_all(std::vector<T>& work, const std::vector<double>& column_sizes,
                                 const RowSharing& share) {
  const Index size = std::ssize(column_sizes);
  std::vector<Index> origins(size);
  std::iota(origins.begin(), origins.end(), 0);
  for (Index pivot = 0; pivot < size; ++pivot) {
    T* const pivot_row = &work[pivot * size];
    const auto merit = [&](Index column) {
      return std::abs(pivot_row[column]) / column_sizes[origins[column]];
    };
    Index best = pivot;
    for (Index column = pivot + 1; column < size; ++column) {
      if (merit(column) > merit(best)) best = column;
    }
    std::swap(origins[pivot], origins[best]);
    std::swap(pivot_row[pivot], pivot_row[best]);
    const T divisor = pivot_divisor(std::exchange(pivot_row[pivot], T{-1}));
    for (Index column = 0; column < size; ++column) pivot_row[column] /= divisor;
    share(size, [&](Index first, Index end) {
      for (Index index = first; index < end; ++index) {
        if (index == pivot) continue;
        T* const row = &work[index * size];
        std::swap(row[pivot], row[best]);
        const T factor = std::exchange(row[pivot], T{0});
        for (Index column = 0; column < size; ++column) row[column] += factor * pivot_row[column];
      }
    });
  }
  return origins;
}

template <class T>
Conditioning invert_one(const MatrixView<T>& matrix, T* inverse, const RowSharing& share) {
  const Index size = matrix.rows;
  std::vector<double> row_scales(size);
  for (Index row = 0; row < size; ++row) {
    for (Index column = 0; column < size; ++column) row_scales[row] += std::abs(entry(matrix, row, column));
    row_scales[row] = 1 / row_scales[row];
  }
  const std::vector<double> column_sizes = weighted_column_sums(matrix, row_scales);

  std::vector<T> work(size * size);
  copy_matrix(matrix, work.data());
  const std::vector<Index> origins = eliminate_all(work, column_sizes, share);
  for (Index row = 0; row < size; ++row) {
    // Adding zero turns the elimination's -0 into 0.
    for (Index column = 0; column < size; ++column)
      inverse[origins[row] * size + column] = work[row * size + column] + T{0};
  }

  const MatrixView<T> result{inverse, size, size};
  Conditioning conditioning{.plain = worse_of(0, one_norm(matrix) * one_norm(result))};
  const std::vector<double> sums = weighted_column_sums(result, column_sizes);
  for (Index column = 0; column < size; ++column)
    conditioning.balanced = worse_of(conditioning.balanced, sums[column] / row_scales[column]);
  return conditioning;
}

}  // namespace

template <class T>
void multiply_matrices(const MatrixView<T>& left, const MatrixView<T>& right, T* product,
                       const RowSharing& share) {
  share(product_batch(left, right) * left.rows, [&](Index first, Index end) {
    for (Index row = first; row < end; ++row) {
      const MatrixView<T> a = matrix_at(left, row / left.rows);
      const MatrixView<T> b = matrix_at(right, row / left.rows);
      T* const sums = product + row * b.columns;
      std::fill_n(sums, b.columns, T{0});
      for (Index term = 0; term < a.columns; ++term) {
        const T factor = entry(a, row % a.rows, term);
        for (Index column = 0; column < b.columns; ++column) sums[column] += factor * entry(b, term, column);
      }
    }
  });
}

template <class T>
void invert_matrices(const MatrixView<T>& matrices, T* inverses, Conditioning* conditioning,
                     const RowSharing& share) {
  for (Index index = 0; index < matrices.batch; ++index) {
    conditioning[index] =
        invert_one(matrix_at(matrices, index), inverses + index * matrices.rows * matrices.rows, share);
  }
}

template void multiply_matrices(const MatrixView<float>&, const MatrixView<float>&, float*,
                                const RowSharing&);
template void multiply_matrices(const MatrixView<double>&, const MatrixView<double>&, double*,
                                const RowSharing&);
template void invert_matrices(const MatrixView<float>&, float*, Conditioning*, const RowSharing&);
template void invert_matrices(const MatrixView<double>&, double*, Conditioning*, const RowSharing&);

}  // namespace sprintnn::reference
