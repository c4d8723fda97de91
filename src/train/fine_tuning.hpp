// What `fine_tune` does differently from `train`: the model decides the encodings and the networks.
#pragma once

#include <filesystem>

#include "sprintnn/model.hpp"

namespace sprintnn {

/// As `Model::read` with the targets, but it also takes the columns of targets, weights, groups or times that
/// `options` names.
Dataset read_to_fine_tune(const Model& model, const std::filesystem::path& path, const LoadOptions& options);

}  // namespace sprintnn
