#pragma once

#include <filesystem>

#include "data/table.hpp"

namespace sprintnn {

/// Reads a table in any of our formats, told apart by their contents. `labels`, unless it is empty, is a
/// second file that holds the targets.
Table read_table(const std::filesystem::path& path, const RoleChooser& choose_roles,
                 const std::filesystem::path& labels, const TextOptions& options);

}  // namespace sprintnn
