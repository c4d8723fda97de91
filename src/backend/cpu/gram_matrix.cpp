#include "backend/cpu/gram_matrix.hpp"

#include <cmath>
#include <numeric>

#include "backend/cpu/matrix_ops.hpp"
#include "matrix/threads.hpp"
#include "matrix/views.hpp"

namespace sprintnn::cpu {
namespace {

constexpr Index kGramPanel = 128;
constexpr Index kCholeskyPanel = 64;
constexpr Index kCholeskyRows = 192;

}  // namespace

MatrixView<double> GramMatrix::block(Index row, Index column, Index rows, Index columns) const {
  return submatrix<double>({square_.data(), size_, size_}, row, column, rows, columns);
}

void GramMatrix::reset(Index size) {
  if (size != size_) require_memory(size * size * sizeof(double));
  size_ = size;
  square_.assign(size * size, 0);
  diagonal_.assign(size, 0);
}

void GramMatrix::add(const MatrixView<double>& rows) {
  const Index panels = ceil_div(size_, kGramPanel);
  share_out(panels, threads_, [&](int thread, Index task) {
    // The tallest panels go first, so that the threads finish together.
    const Index first = (panels - 1 - task) * kGramPanel;
    const Index end = std::min(first + kGramPanel, size_);
    const Index columns = end - first;
    std::vector<double>& product = products_[thread];
    product.resize(end * columns);
    multiply_matrices(transposed(submatrix(rows, 0, 0, rows.rows, end)),
                      submatrix(rows, 0, first, rows.rows, columns), product.data(), 1);
    for (Index row = 0; row < end; ++row) {
      const double* const own = &product[row * columns];
      if (row >= first) diagonal_[row] += own[row - first];
      for (Index column = std::max(first, row + 1); column < end; ++column)
        at(row, column) += own[column - first];
    }
  });
}

bool GramMatrix::factor(std::span<const double> added) {
  for (Index first = 0; first < size_; first += kCholeskyPanel) {
    const Index columns = std::min(kCholeskyPanel, size_ - first);
    subtract_earlier_columns(first, columns, added);
    if (!factor_diagonal_block(first, columns)) return false;
    divide_rows_below(first, columns);
  }
  return true;
}

void GramMatrix::subtract_earlier_columns(Index first, Index columns, std::span<const double> added) {
  share_out(ceil_div(size_ - first, kCholeskyRows), threads_, [&](int thread, Index task) {
    const Index top = first + task * kCholeskyRows;
    const Index rows = std::min(kCholeskyRows, size_ - top);
    std::vector<double>& product = products_[thread];
    product.assign(rows * columns, 0);
    if (first > 0)
      multiply_matrices(block(top, 0, rows, first), transposed(block(first, 0, columns, first)),
                        product.data(), 1);
    for (Index i = top; i < top + rows; ++i) {
      for (Index j = first; j < std::min(first + columns, i + 1); ++j) {
        const double sum = i == j ? diagonal_[i] + added[i] : at(j, i);
        at(i, j) = sum - product[(i - top) * columns + j - first];
      }
    }
  });
}

bool GramMatrix::factor_diagonal_block(Index first, Index size) {
  for (Index i = first; i < first + size; ++i) {
    for (Index j = first; j <= i; ++j) {
      const double left = at(i, j) - std::transform_reduce(&at(i, first), &at(i, j), &at(j, first), 0.0);
      if (i == j && !(left > 0 && std::isfinite(left))) return false;
      at(i, j) = i == j ? std::sqrt(left) : left / at(j, j);
    }
  }
  return true;
}

/// The diagonal block is inverted, so that the division is a product too.
void GramMatrix::divide_rows_below(Index first, Index columns) {
  const Index below = first + columns;
  std::vector<double> inverse(columns * columns);
  for (Index j = 0; j < columns; ++j) {
    double* const column = &inverse[j * columns];
    for (Index i = j; i < columns; ++i) {
      const double* const row = &at(first + i, first);
      column[i] = ((i == j ? 1 : 0) - std::transform_reduce(row + j, row + i, column + j, 0.0)) / row[i];
    }
  }
  share_out(ceil_div(size_ - below, kCholeskyRows), threads_, [&](int thread, Index task) {
    const Index top = below + task * kCholeskyRows;
    const Index rows = std::min(kCholeskyRows, size_ - top);
    std::vector<double>& product = products_[thread];
    product.resize(rows * columns);
    multiply_matrices(block(top, first, rows, columns), {inverse.data(), columns, columns}, product.data(),
                      1);
    for (Index row = 0; row < rows; ++row)
      std::copy_n(&product[row * columns], columns, &at(top + row, first));
  });
}

void GramMatrix::solve(std::span<double> vector) const {
  for (Index i = 0; i < size_; ++i) {
    const double* const row = &square_[i * size_];
    vector[i] = (vector[i] - std::transform_reduce(row, row + i, vector.data(), 0.0)) / row[i];
  }
  for (Index i = size_ - 1; i >= 0; --i) {
    const double known = vector[i] /= at(i, i);
    for (Index j = 0; j < i; ++j) vector[j] -= known * at(i, j);
  }
}

}  // namespace sprintnn::cpu
