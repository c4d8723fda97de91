// One item of a network's description: a layer, or something that applies to its neighbour.
#pragma once

#include <nlohmann/json.hpp>
#include <string>

#include "net/network.hpp"

namespace sprintnn {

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
