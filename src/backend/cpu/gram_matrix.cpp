#include "backend/cpu/gram_matrix.hpp"

#include <cmath>
#include <numeric>

#include "backend/cpu/matrix_ops.hpp"
#include "backend/cpu/run_plan.hpp"
#include "matrix/threads.hpp"
#include "matrix/views.hpp"

namespace sprintnn::cpu {
namespace {

constexpr Index kGramPanel = 128;
constexpr Index kBlockArea = kCholeskyBlock * kCholeskyBlock;

}  // namespace

MatrixView<double> GramMatrix::block(Index row, Index column, Index rows, Index columns) const {
  return submatrix<double>({square_.data(), size_, size_}, row, column, rows, columns);
}

void GramMatrix::reset(Index size) {
  if (size != size_) {
    require_memory(size * size * sizeof(double));
    const Index blocks = ceil_div(size, kCholeskyBlock);
    // Taller steps make more efficient products, and a shorter plan.
    steps_ = cholesky_steps(blocks, std::max<Index>(3, blocks / 16));
    plan_ = plan_cholesky(steps_,
                          {.workers = threads_, .costs = {.tile_product = 0.2, .task = 1, .hand_over = 0.3}});
    inverses_.assign(blocks * kBlockArea, 0);
  }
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

Range GramMatrix::elements(Range blocks) const {
  const Index first = blocks.first * kCholeskyBlock;
  return {first, std::min(blocks.count * kCholeskyBlock, size_ - first)};
}

bool GramMatrix::factor(std::span<const double> added) {
  std::atomic<bool> failed = false;
  run_plan(plan_, [&](int worker, int index) {
    const CholeskyStep& step = steps_[index];
    if (failed) return;
    subtract_terms(step, added, products_[worker]);
    if (step.finishes() && step.rows.first > step.column) divide_rows(step, products_[worker]);
    if (step.finishes() && step.rows.first == step.column && !factor_diagonal_block(step)) failed = true;
  });
  return !failed;
}

void GramMatrix::subtract_terms(const CholeskyStep& step, std::span<const double> added,
                                std::vector<double>& product) {
  const auto [top, rows] = elements(step.rows);
  const auto [first, columns] = elements({step.column, 1});
  const auto [term, terms] = elements(step.terms);
  product.assign(rows * columns, 0);
  if (terms > 0)
    multiply_matrices(block(top, term, rows, terms), transposed(block(first, term, columns, terms)),
                      product.data(), 1);
  for (Index i = top; i < top + rows; ++i) {
    for (Index j = first; j < std::min(first + columns, i + 1); ++j) {
      const double start = term > 0 ? at(i, j) : i == j ? diagonal_[i] + added[i] : at(j, i);
      at(i, j) = start - product[(i - top) * columns + j - first];
    }
  }
}

bool GramMatrix::factor_diagonal_block(const CholeskyStep& step) {
  const auto [first, size] = elements(step.rows);
  for (Index i = first; i < first + size; ++i) {
    for (Index j = first; j <= i; ++j) {
      const double left = at(i, j) - std::transform_reduce(&at(i, first), &at(i, j), &at(j, first), 0.0);
      if (i == j && !(left > 0 && std::isfinite(left))) return false;
      at(i, j) = i == j ? std::sqrt(left) : left / at(j, j);
    }
  }
  for (Index j = 0; j < size; ++j) {
    double* const column = &inverses_[step.column * kBlockArea + j * size];
    for (Index i = j; i < size; ++i) {
      const double* const row = &at(first + i, first);
      column[i] = ((i == j ? 1 : 0) - std::transform_reduce(row + j, row + i, column + j, 0.0)) / row[i];
    }
  }
  return true;
}

void GramMatrix::divide_rows(const CholeskyStep& step, std::vector<double>& product) {
  const auto [top, rows] = elements(step.rows);
  const auto [first, columns] = elements({step.column, 1});
  multiply_matrices(block(top, first, rows, columns),
                    {&inverses_[step.column * kBlockArea], columns, columns}, product.data(), 1);
  for (Index row = 0; row < rows; ++row) std::copy_n(&product[row * columns], columns, &at(top + row, first));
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
