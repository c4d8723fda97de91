#pragma once

#include <filesystem>

#include "data/picture.hpp"
#include "data/table.hpp"

namespace sprintnn {

/// Reads a table in any of our formats, told apart by their contents. `labels`, unless it is empty, is a
/// second file that holds the targets. `pictures` is the form to bring PNG and JPEG files to.
Table read_table(const std::filesystem::path& path, const RoleChooser& choose_roles,
                 const std::filesystem::path& labels, const TextOptions& options,
                 const std::optional<PictureFormat>& pictures = {});

}  // namespace sprintnn
