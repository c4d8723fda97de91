// Networks as users write them. docs/networks.md gives the grammar.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "net/network.hpp"

namespace sprintnn {

/// The layers of the ISPASS digit recogniser, less its output layer, for pictures of 28 × 28.
constexpr const char* kDigitsLayers =
    "conv:6:5:2:pad=1x1x0x0,scaled-tanh,conv:50:5:2,scaled-tanh,dense:100,scaled-tanh";

/// `spec` is "digits", a JSON file or a line such as "conv:16:3,relu,maxpool:2,dense:64,relu". Adds its
/// layers to `start`, which has the inputs, and then a linear layer of `outputs` units, unless that is 0.
/// `numbers` is as for `append_items`. Throws `OptionError`, naming the layer.
Network build_network(const std::string& spec, Network start, int outputs, std::optional<int> numbers = {});

/// What the options of training say about each hidden layer.
struct HiddenStyle {
  UnaryFunction activation = {};
  float dropout = 0;
  bool normalize = false;
  bool residual = false;
};

/// Adds hidden layers to `start`, and then a linear output layer. The inputs are never normalised or added.
Network make_mlp(Network start, std::span<const int> hidden, int outputs, const HiddenStyle& style);

inline Network make_mlp(int inputs, std::span<const int> hidden, int outputs, const HiddenStyle& style) {
  return make_mlp(Network(inputs), hidden, outputs, style);
}

}  // namespace sprintnn
