#pragma once

#include <algorithm>

#include "core/map_shape.hpp"
#include "step/move.hpp"

namespace sprintnn {

/// Moves one row of a batch, repeating the picture's edge.
class PictureShift {
 public:
  constexpr PictureShift(unsigned step_key, unsigned row, int most)
      : move_(Move::draw(step_key, row, most)) {}

  /// Calls `copy(to, from)` for each value of the moved picture.
  template <class Copy>
  void apply(const MapShape& picture, Copy copy) const {
    int to = 0;
    for (int channel = 0; channel < picture.channels; ++channel) {
      for (int y = 0; y < picture.height; ++y) {
        const int line =
            (channel * picture.height + std::clamp(y + move_.y, 0, picture.height - 1)) * picture.width;
        for (int x = 0; x < picture.width; ++x)
          copy(to++, line + std::clamp(x + move_.x, 0, picture.width - 1));
      }
    }
  }

 private:
  Move move_;
};

}  // namespace sprintnn
