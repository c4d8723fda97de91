// Writes a rule's two passes as calls to the routines of kernels/tangent/. Pure host code.
#pragma once

#include <string>

#include "backend/cuda/tangent/parameter_layout.hpp"

namespace sprintnn::cuda::tangents {

struct Passes {
  /// The formulas and tables that the passes name. They need the type `Number`.
  std::string definitions;
  std::string forward;
  std::string backward;
  Index scratch_values = 0;
};

/// For tiles of so many points. Tensors that are never needed at once share their room.
Passes write_passes(const ResidualRule& rule, const ParameterLayout& layout, int points, bool in_float64);
Index scratch_values(const ResidualRule& rule, const ParameterLayout& layout, int points);

}  // namespace sprintnn::cuda::tangents
