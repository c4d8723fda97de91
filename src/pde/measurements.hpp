#pragma once

#include "pde/system.hpp"

namespace sprintnn::pde {

/// Reads the problem's `data`: a table with a named column for every input, and for some of the outputs.
Group read_measurements(System& system);

}  // namespace sprintnn::pde
