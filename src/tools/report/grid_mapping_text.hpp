// The mapping of each level of a hash grid, for `plan`.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

#include "divergence/grid_mapping.hpp"

namespace sprintnn::report {

std::string grid_mapping_as_text(const GridShape& grid, const divergence::GridMapping& mapping);
nlohmann::ordered_json grid_mapping_as_json(const GridShape& grid, const divergence::GridMapping& mapping);

}  // namespace sprintnn::report
