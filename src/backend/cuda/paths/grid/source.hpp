#pragma once

#include <optional>
#include <string>

#include "backend/cuda/runtime/compiler.hpp"
#include "core/grid_shape.hpp"
#include "sprintnn/options.hpp"

namespace sprintnn::cuda::grid {

/// What a step does with its grid, beyond encoding the points.
struct Passes {
  /// If the table learns.
  std::optional<Optimizer> optimizer = {};
  /// Whether the step stores the gradient by the points.
  bool to_points = false;
  /// Whether the layers after the grid take and give `ColumnPairs`, and not rows.
  bool in_pairs = false;

  [[nodiscard]] bool go_back() const { return optimizer || to_points; }
};

/// `routine` is a kernel of kernels/grid/ that takes only the grid's `Config`.
std::string kernel_name(const char* routine);
std::string update_kernel_name(Optimizer optimizer);

Source source_for(const GridShape& shape, Precision precision, const Passes& passes);

}  // namespace sprintnn::cuda::grid
