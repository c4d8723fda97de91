// One item of a network's description: a layer, or something that applies to its neighbour.
#pragma once

#include <nlohmann/json.hpp>
#include <string_view>

#include "graph/network.hpp"

namespace sprintnn {

/// "conv:16:3:pad=same" as {"type": "conv", "channels": 16, "kernel": 3, "padding": "same"}.
nlohmann::json parse_layer_item(std::string_view text);

nlohmann::json layer_to_item(const Layer& layer);

/// Takes a description's items in order. Each throws `OptionError` with what is wrong.
class LayerAppender {
 public:
  explicit LayerAppender(Network& network) : network_(network) {}

  void add(const nlohmann::json& item);
  /// Throws if an item still waits for a layer.
  void finish() const;

 private:
  void set_picture(const nlohmann::json& item);
  void add_layer(const nlohmann::json& item, const std::string& type);
  Layer& previous_layer();

  Network& network_;
  bool normalize_next_ = false;
};

}  // namespace sprintnn
