// The model format, which docs/model-format.md specifies.
#pragma once

#include <filesystem>
#include <vector>

#include "data/targets.hpp"
#include "graph/network.hpp"

namespace sprintnn {

struct FittedModel {
  Schema schema;
  InputMap scaling;
  Network network;
  std::vector<float> parameters;
  TargetEncoding targets;
};

void write_model(const std::filesystem::path& path, const FittedModel& model);
FittedModel read_model(const std::filesystem::path& path);

}  // namespace sprintnn
