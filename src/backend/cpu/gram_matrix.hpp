#pragma once

#include <span>
#include <vector>

#include "matrix/cholesky_steps.hpp"
#include "sprintnn/matrix.hpp"

namespace sprintnn::cpu {

/// A sum of products AᵀA, and the Cholesky factor of that plus a diagonal. The sum lies above the diagonal of
/// one square and the factor below it. No result depends on the number of threads.
class GramMatrix {
 public:
  explicit GramMatrix(int threads) : threads_(threads) {}

  /// Makes it zero, with this many rows.
  void reset(Index size);
  void add(const MatrixView<double>& rows);

  [[nodiscard]] const std::vector<double>& diagonal() const { return diagonal_; }

  /// Returns false if rounding leaves no factor, as it does when the added diagonal is too small.
  [[nodiscard]] bool factor(std::span<const double> added);
  /// Divides by the matrix that was factored last.
  void solve(std::span<double> vector) const;

 private:
  [[nodiscard]] double& at(Index row, Index column) { return square_[row * size_ + column]; }
  [[nodiscard]] double at(Index row, Index column) const { return square_[row * size_ + column]; }
  [[nodiscard]] MatrixView<double> block(Index row, Index column, Index rows, Index columns) const;

  void subtract_terms(const CholeskyStep& step, std::span<const double> added, std::vector<double>& product);
  [[nodiscard]] bool factor_diagonal_block(const CholeskyStep& step);
  void divide_rows(const CholeskyStep& step, std::vector<double>& product);
  /// From blocks to rows or columns.
  [[nodiscard]] Range elements(Range blocks) const;

  int threads_;
  Index size_ = 0;
  std::vector<double> square_;
  /// The sum's. The square has the factor's.
  std::vector<double> diagonal_;
  /// Of the factor's blocks on the diagonal, transposed, so that dividing by one is a product too.
  std::vector<double> inverses_;
  std::vector<CholeskyStep> steps_;
  Plan plan_;
  std::vector<std::vector<double>> products_{static_cast<std::size_t>(threads_)};
};

}  // namespace sprintnn::cpu
