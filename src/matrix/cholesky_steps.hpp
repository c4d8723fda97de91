// A blocked Cholesky factorisation as steps, and their plan.
//
// It looks left: a block of the factor is its own block of the matrix, less the products of the factor's
// blocks before it. All but the last of those products are in steps of their own, which run while earlier
// columns are still being finished.
#pragma once

#include <vector>

#include "plan/plan.hpp"

namespace sprintnn {

constexpr Index kCholeskyBlock = 64;

/// All of these count blocks. A step on the diagonal has one row.
struct CholeskyStep {
  Range rows;
  Index column = 0;
  /// The columns whose products it subtracts. If they start at 0, it starts from the matrix.
  Range terms;

  /// If so, it then factors its block if that is on the diagonal, and otherwise divides by that one's factor.
  [[nodiscard]] bool finishes() const { return terms.end() == column; }
};

/// In an order that one worker could follow. Each takes at most `step_rows` rows.
std::vector<CholeskyStep> cholesky_steps(Index blocks, Index step_rows);

/// Group i, and so task i, is step i.
Plan plan_cholesky(const std::vector<CholeskyStep>& steps, const Machine& machine);

}  // namespace sprintnn
