#pragma once

#include <span>
#include <vector>

#include "core/arithmetic.hpp"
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

  void subtract_earlier_columns(Index first, Index columns, std::span<const double> added);
  [[nodiscard]] bool factor_diagonal_block(Index first, Index size);
  void divide_rows_below(Index first, Index columns);

  int threads_;
  Index size_ = 0;
  std::vector<double> square_;
  /// The sum's. The square has the factor's.
  std::vector<double> diagonal_;
  std::vector<std::vector<double>> products_{static_cast<std::size_t>(threads_)};
};

}  // namespace sprintnn::cpu
