// Shares a hash grid's slices out among the owners, so that all finish together. Pure host code.
#pragma once

#include "backend/cuda/kernels/grid/arguments.hpp"
#include "divergence/grid_mapping.hpp"

namespace sprintnn::cuda::grid {

struct OwnerTasks {
  std::vector<OwnerTask> tasks;
  /// Each owner's first, and then their count.
  std::vector<int> starts{0};

  [[nodiscard]] int owners() const { return static_cast<int>(starts.size()) - 1; }
};

OwnerTasks deal_slices(const GridShape& grid, const divergence::GridMapping& mapping, Index batch);

}  // namespace sprintnn::cuda::grid
