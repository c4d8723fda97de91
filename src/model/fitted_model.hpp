#pragma once

#include <optional>
#include <vector>

#include "core/input_map.hpp"
#include "data/field_format.hpp"
#include "data/picture.hpp"
#include "data/targets.hpp"
#include "net/network.hpp"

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
  std::optional<FieldFormat> field = {};
};

}  // namespace sprintnn
