// The window that a convolution or a pooling layer slides over its maps.
#pragma once

#include "core/map_shape.hpp"

namespace sprintnn {

/// Along one axis.
struct Slide {
  int size = 1;
  int stride = 1;
  int dilation = 1;
  int pad_before = 0;
  int pad_after = 0;

  [[nodiscard]] int span() const { return (size - 1) * dilation + 1; }
  [[nodiscard]] int padded(int extent) const { return pad_before + extent + pad_after; }
  /// 0 if the window does not fit.
  [[nodiscard]] int outputs(int extent) const {
    return padded(extent) < span() ? 0 : (padded(extent) - span()) / stride + 1;
  }
  /// Where `tap` of the window for `output` lies in the input; outside it for padding.
  [[nodiscard]] int input(int output, int tap) const { return output * stride + tap * dilation - pad_before; }

  bool operator==(const Slide&) const = default;
};

struct Window {
  Slide y = {};
  Slide x = {};
  /// Whether an average divides by the padding's places too.
  bool counts_padding = false;

  [[nodiscard]] int taps() const { return y.size * x.size; }
  [[nodiscard]] MapShape padded(const MapShape& maps) const {
    return {maps.channels, y.padded(maps.height), x.padded(maps.width)};
  }

  bool operator==(const Window&) const = default;
};

}  // namespace sprintnn
