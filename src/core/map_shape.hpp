#pragma once

#include <string>

#include "core/arithmetic.hpp"

namespace sprintnn {

/// A picture, or a layer's feature maps. The values lie channel after channel, each row after row.
struct MapShape {
  int channels = 0;
  int height = 1;
  int width = 1;

  [[nodiscard]] bool empty() const { return channels == 0; }
  [[nodiscard]] Index positions() const { return Index{height} * width; }
  [[nodiscard]] Index size() const { return channels * positions(); }
  /// Such as "3x32x32".
  [[nodiscard]] std::string text() const {
    return std::to_string(channels) + "x" + std::to_string(height) + "x" + std::to_string(width);
  }

  bool operator==(const MapShape&) const = default;
};

}  // namespace sprintnn
