// The model format, which docs/model-format.md specifies.
#pragma once

#include <filesystem>
#include <vector>

#include "data/picture.hpp"
#include "data/targets.hpp"
#include "graph/network.hpp"
#include "io/safetensors.hpp"

namespace sprintnn {

struct Member {
  Network network;
  std::vector<float> parameters;
};

/// Every member reads the same inputs, and a prediction is the mean of their decoded outputs.
struct FittedModel {
  Schema schema;
  InputMap input_map;
  std::vector<Member> members;
  TargetEncoding targets;
  /// If a row is a picture: what PNG and JPEG files are brought to.
  std::optional<PictureFormat> pictures = {};
};

/// What the file holds; a checkpoint adds to it.
Safetensors model_contents(const FittedModel& model);
/// `path` is for messages.
FittedModel model_from_contents(const Safetensors& file, const std::filesystem::path& path);

void write_model(const std::filesystem::path& path, const FittedModel& model);
FittedModel read_model(const std::filesystem::path& path);

}  // namespace sprintnn
