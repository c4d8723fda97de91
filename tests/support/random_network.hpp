#pragma once

#include "net/network.hpp"

namespace sprintnn::test {

/// A graph of any kinds of node, on rows or on pictures, whose values stay of the order of 1. It is a pure
/// function of the seed.
Network random_network(unsigned seed);

}  // namespace sprintnn::test
