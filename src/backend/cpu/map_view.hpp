// The CPU keeps feature maps with the batch innermost: a slot is one value for each of a tile's 16 rows.
// Every window, stride and channel count then fills whole vectors, and no patch is ever copied out.
#pragma once

#include <algorithm>
#include <vector>

#include "step/shapes.hpp"

namespace sprintnn::cpu {

/// In floats. An odd number of slots between channels spreads a window over the cache's sets.
inline Index channel_stride(const MapShape& maps) { return (maps.positions() | 1) * kTile; }

inline Index slots_in(const MapShape& maps) {
  return round_up(maps.channels * channel_stride(maps) / kTile, kTile);
}

/// The maps of one tile of rows.
struct MapView {
  float* data = nullptr;
  MapShape shape;

  [[nodiscard]] Index floats() const { return slots_in(shape) * kTile; }
  [[nodiscard]] float* slot(int channel, Index position) const {
    return data + channel * channel_stride(shape) + position * kTile;
  }
};

/// With fewer channels or smaller maps, the transforms cost what the products save.
inline bool suits_winograd(const LayerShape& shape) {
  const auto is_plain = [](const Slide& axis) {
    return axis.size == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  return is_plain(shape.window.y) && is_plain(shape.window.x) &&
         std::min(shape.reads.channels, shape.outputs) >= kTile &&
         std::min(shape.gives.height, shape.gives.width) >= 4;
}

/// Where a convolution finds its terms, in floats from the start of a `MapView`.
struct ConvolutionOffsets {
  std::vector<int> windows;   ///< By output position, in the padded input.
  std::vector<int> taps;      ///< By weight, from the window's start.
  std::vector<int> channels;  ///< By output channel, in the output.

  ConvolutionOffsets() = default;

  explicit ConvolutionOffsets(const LayerShape& shape) {
    const Window& window = shape.window;
    const MapShape input = window.padded(shape.reads);
    for (int y = 0; y < shape.gives.height; ++y) {
      for (int x = 0; x < shape.gives.width; ++x)
        windows.push_back((y * window.y.stride * input.width + x * window.x.stride) * kTile);
    }
    for (int weight = 0; weight < shape.inputs; ++weight) {
      const int y = weight % window.taps() / window.x.size * window.y.dilation;
      const int x = weight % window.x.size * window.x.dilation;
      taps.push_back(static_cast<int>(weight / window.taps() * channel_stride(input)) +
                     (y * input.width + x) * kTile);
    }
    for (int channel = 0; channel < shape.outputs; ++channel)
      channels.push_back(static_cast<int>(channel * channel_stride(shape.gives)));
  }
};

}  // namespace sprintnn::cpu
