// A model as one file of source code, which docs/c.md describes. Such a file cannot be read back.
#pragma once

#include <filesystem>

#include "model/fitted_model.hpp"

namespace sprintnn {

/// Whether it ends in .c, .h or .cu.
bool has_c_name(const std::filesystem::path& path);

void write_c(const std::filesystem::path& path, const FittedModel& model);

}  // namespace sprintnn
