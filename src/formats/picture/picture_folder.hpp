#pragma once

#include <filesystem>
#include <optional>

#include "data/picture.hpp"
#include "data/table.hpp"

namespace sprintnn {

/// Reads one PNG or JPEG file, or all those under a folder in the order of their paths. If each lies in a
/// subfolder, that names its class. Without a `format`, they take the first picture's size, shrunk to fit
/// 64 × 64, and are grey if all are, and have 16 bits if any has.
Table read_pictures(const std::filesystem::path& path, const RoleChooser& choose_roles,
                    const std::optional<PictureFormat>& format, int threads);

}  // namespace sprintnn
