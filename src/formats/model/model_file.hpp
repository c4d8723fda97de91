// The model format, which docs/internals/model-format.md specifies.
#pragma once

#include <filesystem>

#include "formats/model/safetensors.hpp"
#include "model/fitted_model.hpp"

namespace sprintnn {

/// What the file holds; a checkpoint adds to it.
Safetensors model_contents(const FittedModel& model);
/// `path` is for messages.
FittedModel model_from_contents(const Safetensors& file, const std::filesystem::path& path);

void write_model(const std::filesystem::path& path, const FittedModel& model);
FittedModel read_model(const std::filesystem::path& path);

}  // namespace sprintnn
