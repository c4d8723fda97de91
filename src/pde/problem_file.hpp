#pragma once

#include <string_view>

#include "sprintnn/pde.hpp"

namespace sprintnn::pde {

/// From the text of a problem file. `source` names it in messages.
PdeProblem read_problem(std::string_view text, const std::string& source);

}  // namespace sprintnn::pde
