#pragma once

#include <string>
#include <vector>

#include "net/network.hpp"

namespace sprintnn {

/// One item for each layer, such as "conv 3x3 -> 16x26x26 relu". Where the network branches, there are items
/// for the other nodes too, such as "add of the input and item 2"; they count from 1.
std::vector<std::string> describe_layers(const Network& network);

}  // namespace sprintnn
