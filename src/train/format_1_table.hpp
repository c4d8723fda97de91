#pragma once

#include "data/table.hpp"

namespace sprintnn {

/// The table as the first release held it, which a checkpoint of that release needs: no offsets, and every
/// column's spellings merged and tested for missing words, declared or not.
Table as_in_format_1(const Table& table);

}  // namespace sprintnn
