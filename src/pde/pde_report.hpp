#pragma once

#include "pde/collocation.hpp"

namespace sprintnn::pde {

/// A sentence, without its full stop, on whether the solver has converged.
std::string verdict_on(const PdeResult& result);

/// An HTML page with the solution, the equations' residuals and the convergence.
std::string pde_report(const System& system, Collocation& collocation, const Collocation::Vector& point,
                       const PdeResult& result, std::span<const PdeProgress> history);

}  // namespace sprintnn::pde
