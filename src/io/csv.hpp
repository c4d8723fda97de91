#pragma once

#include "data/table.hpp"
#include "io/input_stream.hpp"

namespace sprintnn {

/// Features and weights must be numbers. Targets may be text, and columns without a role anything.
Table read_csv(InputStream& stream, const RoleChooser& choose_roles);

}  // namespace sprintnn
