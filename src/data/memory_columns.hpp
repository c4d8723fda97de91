#pragma once

#include <optional>
#include <span>

#include "data/request.hpp"

namespace sprintnn {

/// Copies columns in memory to a table. `zoned`, unless it is empty, says for each column of dates whether
/// its source named a zone.
Table read_columns(std::span<const Column> columns, const TableRequest& request,
                   std::span<const std::optional<bool>> zoned = {});

}  // namespace sprintnn
