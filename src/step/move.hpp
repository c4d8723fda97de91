// Shared with device code.
#pragma once

#include "core/random.hpp"

namespace sprintnn {

/// How far one row of a batch is moved in one step, the same on every device.
struct Move {
  int y;
  int x;

  static constexpr Move draw(unsigned step_key, unsigned row, int most) {
    // Dropout derives its keys from the same step key, by the numbers of its streams, none of which is ~0.
    const unsigned key = random_bits(step_key, ~0U);
    return {static_cast<int>(random_bits(key, 2 * row) % (2 * most + 1)) - most,
            static_cast<int>(random_bits(key, 2 * row + 1) % (2 * most + 1)) - most};
  }
};

}  // namespace sprintnn
