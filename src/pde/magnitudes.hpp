// Estimates of how large a solution and its residuals' terms will be, so that a problem's units do not
// matter.
#pragma once

#include "data/scaling.hpp"
#include "pde/sampler.hpp"

namespace sprintnn::pde {

struct Magnitudes {
  Magnitudes(const System& system, Sampler& sampler);

  /// From the values that the conditions and the data give an output, and from what drives its equations.
  std::vector<Spread> outputs;
  /// For each residual of each group: how much it changes with an output of that spread that makes half a
  /// wave across the box.
  std::vector<std::vector<double>> residuals;
};

}  // namespace sprintnn::pde
