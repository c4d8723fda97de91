// Shared with device code.
#pragma once

#include "core/random.hpp"

namespace sprintnn {

/// How far one row of a batch is moved in one step, the same on every device.
struct Move {
  int y;
  int x;

  static constexpr Move draw(unsigned step_key, unsigned row, int most) {
    // Dropout takes a key for each layer from the same step's; this one is no layer's.
    const unsigned key = random_bits(step_key, ~0U);
    return {static_cast<int>(random_bits(key, 2 * row) % (2 * most + 1)) - most,
            static_cast<int>(random_bits(key, 2 * row + 1) % (2 * most + 1)) - most};
  }
};

}  // namespace sprintnn
