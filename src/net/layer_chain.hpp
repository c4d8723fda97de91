// Most networks are a chain of layers, and files and descriptions then list just those.
#pragma once

#include <optional>
#include <vector>

#include "net/network.hpp"

namespace sprintnn {

/// A layer with the nodes around it: dropout(activation(layer(normalize(x)))) + x.
struct ChainLink {
  NodeId layer = kNoNode;
  UnaryFunction activation = {};
  float dropout = 0;
  /// Only around a dense layer.
  bool normalize = false;
  bool residual = false;
};

/// Nothing unless the links give back exactly these nodes.
std::optional<std::vector<ChainLink>> as_layer_chain(const Network& network);

}  // namespace sprintnn
