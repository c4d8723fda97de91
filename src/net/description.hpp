#pragma once

#include <string>
#include <vector>

#include "net/network.hpp"

namespace sprintnn {

/// One line for each layer, such as "conv 3x3 -> 16x26x26 relu". Where the network branches, there are lines
/// for the other nodes too, such as "add of the input and line 2"; lines count from 1.
std::vector<std::string> describe_layers(const Network& network);

}  // namespace sprintnn
