// Times a step of Adam on an equation's residual, through the code that `pde` runs.
#pragma once

#include <string_view>

#include "sprintnn/device.hpp"

namespace sprintnn::bench {

struct EquationWorkload {
  std::string_view name;
  std::string_view network;
  int points;
};

/// Both are Burgers' equation, with a form that meets its conditions. Null for any other name.
const EquationWorkload* find_equation_workload(std::string_view name);

/// Throws unless the loss falls, and the residuals agree with the reference's.
double time_adam_step(const EquationWorkload& workload, const Execution& execution);

}  // namespace sprintnn::bench
