#include "matrix/cholesky_steps.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace sprintnn {

std::vector<CholeskyStep> cholesky_steps(Index blocks, Index step_rows) {
  // Subtracting these takes as long as finishing one column. All earlier ones are subtracted well ahead, or
  // the columns would wait for them.
  constexpr Index kRecentColumns = 5;
  std::vector<CholeskyStep> steps;
  const auto add_column = [&](Index column, Range terms) {
    steps.push_back({{column, 1}, column, terms});
    for (Index row = column + 1; row < blocks; row += step_rows)
      steps.push_back({{row, std::min(step_rows, blocks - row)}, column, terms});
  };
  for (Index column = 0; column < blocks; ++column) {
    add_column(column, column == 0 ? Range{} : Range{column - 1, 1});
    if (column == 0) continue;
    const Index recent = std::min(column, kRecentColumns);
    if (column + 1 < blocks) add_column(column + 1, {column - recent, recent});
    if (column + 1 + kRecentColumns < blocks) add_column(column + 1 + kRecentColumns, {0, column});
  }
  return steps;
}

Plan plan_cholesky(const std::vector<CholeskyStep>& steps, const Machine& machine) {
  // A block on the diagonal is one long chain of divisions.
  constexpr Index kFactoringProducts = 6;
  const auto block = [](Index row, Index column) {
    return static_cast<TensorId>(row * (row + 1) / 2 + column);
  };
  KernelGraph graph;
  for (TensorId id = 0; id < block(steps.back().column + 1, 0); ++id)
    graph.tensors.push_back({fmt::format("block{}", id), kTile, kTile, 1, true});
  for (const CholeskyStep& step : steps) {
    const auto [rows, column, terms] = step;
    const bool on_diagonal = rows.first == column;
    Kernel& kernel = graph.kernels.emplace_back();
    kernel.name = !step.finishes() ? "subtract" : on_diagonal ? "factor" : "divide";
    kernel.rows = kernel.columns = kTile;
    const Index products = terms.count + (!step.finishes() ? 0 : on_diagonal ? kFactoringProducts : 1);
    kernel.depth = rows.count * products * kCholeskyBlock * kCholeskyBlock * kCholeskyBlock / kTileArea;
    for (Index row = rows.first; row < rows.end(); ++row) kernel.writes.push_back({block(row, column)});
    kernel.reads = kernel.writes;
    // A finished block has read all those before it in its row, so the last one stands for them.
    for (Index row = rows.first; terms.count > 0 && row < rows.end(); ++row)
      kernel.reads.push_back({block(row, terms.end() - 1)});
    if (!on_diagonal && terms.count > 0) kernel.reads.push_back({block(column, terms.end() - 1)});
    if (!on_diagonal && step.finishes()) kernel.reads.push_back({block(column, column)});
  }
  return make_plan(std::move(graph), machine, Schedule::tiles);
}

}  // namespace sprintnn
