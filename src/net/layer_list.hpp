// From a list of items, such as ["dense:64", "relu", "residual(dense:64,relu)"], to nodes.
#pragma once

#include <string_view>

#include "net/layer_item.hpp"
#include "net/network.hpp"

namespace sprintnn {

/// Throws `OptionError`, naming `source` and the item.
void append_items(Network& network, const Item& items, std::string_view source);

}  // namespace sprintnn
