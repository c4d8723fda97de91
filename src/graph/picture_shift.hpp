#pragma once

#include <algorithm>

#include "core/map_shape.hpp"
#include "core/random.hpp"

namespace sprintnn {

/// How far one row of a batch is moved in one step, the same on every device.
class PictureShift {
 public:
  constexpr PictureShift(unsigned step_key, unsigned row, int most)
      : y_(draw(step_key, 2 * row, most)), x_(draw(step_key, 2 * row + 1, most)) {}

  /// Calls `copy(to, from)` for each value of the moved picture.
  template <class Copy>
  void apply(const MapShape& picture, Copy copy) const {
    int to = 0;
    for (int channel = 0; channel < picture.channels; ++channel) {
      for (int y = 0; y < picture.height; ++y) {
        const int line =
            (channel * picture.height + std::clamp(y + y_, 0, picture.height - 1)) * picture.width;
        for (int x = 0; x < picture.width; ++x) copy(to++, line + std::clamp(x + x_, 0, picture.width - 1));
      }
    }
  }

 private:
  static constexpr int draw(unsigned step_key, unsigned counter, int most) {
    // Dropout takes a key for each layer from the same step's; this one is no layer's.
    return static_cast<int>(random_bits(random_bits(step_key, ~0U), counter) % (2 * most + 1)) - most;
  }

  int y_;
  int x_;
};

}  // namespace sprintnn
