// Times the contenders over a range of square sizes.
#pragma once

#include "tools/bench/matrix_contenders.hpp"
#include "tools/bench/sweep.hpp"

namespace sprintnn::bench {

struct MatrixSweep {
  std::vector<Index> sizes;  ///< Rising.
  std::vector<std::string> contenders;
  Index batch = 1;  ///< Matrices in each call.
  bool float64 = false;
  int threads = 1;
  /// A contender is dropped once a single run is expected to take longer, in seconds.
  double budget = 2;
};

struct MatrixTiming {
  MatrixOperation operation = MatrixOperation::multiply;
  std::string contender;
  Index size = 0;
  MatrixPhases seconds = {};  ///< Medians after a warm-up.
  double error = 0;           ///< The worst of all its runs.
  Index batch = 1;
  /// The distance between the quartiles of the runs' times, as a share of their median.
  double spread = 0;

  /// Both operations count as 2 size³ for each matrix, and transfers are included.
  [[nodiscard]] double gigaflops() const {
    return 2e-9 * static_cast<double>(batch * size * size * size) / seconds.total();
  }
};

using MatrixResults = SweepResults<MatrixTiming>;

void sweep_matrices(const MatrixSweep& sweep, MatrixResults& results);

/// Checks the result of every run, and throws at a wrong one.
template <class T>
MatrixTiming time_contender(const Contender<T>& contender, const MatrixProblem<T>& problem);

}  // namespace sprintnn::bench
