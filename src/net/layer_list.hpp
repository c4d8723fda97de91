// From a list of items, such as ["dense:64", "relu", "residual(dense:64,relu)"], to nodes.
#pragma once

#include <optional>
#include <string_view>

#include "net/layer_item.hpp"
#include "net/network.hpp"

namespace sprintnn {

/// The deviation of a periodic layer's first frequencies, in cycles for each unit of a scaled number.
constexpr double kUsualSigma = 0.3;
constexpr double kMostSigma = 1000;

/// Throws `OptionError` unless `sigma` is above 0, or if the layer does not fit.
void append_periodic(Network& network, const PeriodicColumns& columns, double sigma);

/// The network's last `numbers` inputs are those that get waves; by default, all but the embeddings' values.
/// Throws `OptionError`, naming `source` and the item.
void append_items(Network& network, const Item& items, std::string_view source,
                  std::optional<int> numbers = {});

}  // namespace sprintnn
