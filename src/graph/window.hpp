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

  /// Calls `visit(tap, position)` for each tap of the window at `output` that lies inside `maps`.
  template <class Visit>
  void for_each_tap(const MapShape& maps, int output, Visit visit) const {
    const int width = x.outputs(maps.width);
    for (int tap_y = 0; tap_y < y.size; ++tap_y) {
      const int row = y.input(output / width, tap_y);
      if (row < 0 || row >= maps.height) continue;
      for (int tap_x = 0; tap_x < x.size; ++tap_x) {
        const int column = x.input(output % width, tap_x);
        if (column >= 0 && column < maps.width) visit(tap_y * x.size + tap_x, row * maps.width + column);
      }
    }
  }

  bool operator==(const Window&) const = default;
};

}  // namespace sprintnn
