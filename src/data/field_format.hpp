#pragma once

#include <vector>

#include "core/arithmetic.hpp"

namespace sprintnn {

/// The picture or volume that a field was fitted to.
struct FieldFormat {
  /// The cells along x, y and, in a volume, z.
  std::vector<Index> sides;
  /// The predictions that are drawn as those colours.
  double black = 0;
  double white = 1;
};

}  // namespace sprintnn
