// The model that stands for a problem's solution.
#pragma once

#include "model/fitted_model.hpp"
#include "pde/magnitudes.hpp"

namespace sprintnn::pde {

/// The problem's own, or those that suit its inputs and outputs.
std::string hidden_layers(const PdeProblem& problem);

/// With its starting weights. Periodic inputs and forms are nodes of its network, so it is a model like any
/// other. An output without a form is scaled by its expected spread.
FittedModel first_solution(const System& system, const Magnitudes& magnitudes, std::uint64_t seed);

}  // namespace sprintnn::pde
