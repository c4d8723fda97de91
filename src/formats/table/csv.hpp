#pragma once

#include "data/table.hpp"
#include "formats/table/text_stream.hpp"

namespace sprintnn {

/// Reads delimited text in one pass. Each column's kind is judged from the first two megabytes, or from its
/// first values if they come later, and a cell that does not fit it is an error. The table does not depend on
/// the number of threads.
Table read_csv(TextStream& text, const RoleChooser& choose_roles, const TextOptions& options);

}  // namespace sprintnn
