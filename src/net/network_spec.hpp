// Networks as users write them, and as model files hold them. docs/images.md gives the grammar.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "net/network.hpp"

namespace sprintnn {

/// The layers of the ISPASS digit recogniser, less its output layer, for pictures of 28 × 28.
constexpr const char* kDigitsLayers =
    "conv:6:5:2:pad=1x1x0x0,scaled-tanh,conv:50:5:2,scaled-tanh,dense:100,scaled-tanh";

/// `spec` is "digits", a JSON file or a line such as "conv:16:3,relu,maxpool:2,dense:64,relu". Adds its
/// layers to `start`, which has the inputs, and then a linear layer of `outputs` units, unless that is 0.
/// Throws `OptionError`, naming the layer.
Network build_network(const std::string& spec, Network start, int outputs);

/// Both throw `OptionError` or a JSON exception for what is malformed.
nlohmann::json network_to_json(const Network& network);
Network network_from_json(const nlohmann::json& description);

/// A part of the flat parameter vector, as a model file names and shapes it.
struct ParameterBlock {
  std::string name;
  std::vector<Index> shape;
  Index first = 0;
  Index count = 0;
};

/// In the order of the flat vector, which they cover.
std::vector<ParameterBlock> parameter_blocks(const Network& network);

/// One line for each layer, such as "conv 3x3 -> 16x26x26 relu".
std::vector<std::string> describe_layers(const Network& network);

}  // namespace sprintnn
