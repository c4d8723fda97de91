// Shared with device code.
#pragma once

#include "core/arithmetic.hpp"

namespace sprintnn {

/// A picture or a volume as rows of data: one for each cell, with x changing fastest. A row's features are
/// the centre of its cell in the unit box, and its targets the values stored there. No row is ever written
/// out, so training takes no memory beyond those values.
struct Lattice {
  static constexpr int kMostAxes = 3;

  int axes = 0;
  // NOLINTBEGIN(modernize-avoid-c-arrays): device code has no std::array.
  unsigned sides[kMostAxes]{1, 1, 1};
  Index strides[kMostAxes]{};  ///< In values.
  // NOLINTEND(modernize-avoid-c-arrays)
  Index channel_stride = 0;
  int channels = 0;
  /// Unsigned integers of 1 or 2 bytes, or floats of 4. A prediction needs none.
  const void* values = nullptr;
  int value_bytes = 0;
  /// A target is (value - shift) × scale.
  float shift = 0;
  float scale = 1;

  [[nodiscard]] constexpr Index cells() const { return Index{sides[0]} * sides[1] * sides[2]; }

  [[nodiscard]] constexpr unsigned along(unsigned cell, int axis) const {
    return axis == 0 ? cell % sides[0] : axis == 1 ? cell / sides[0] % sides[1] : cell / sides[0] / sides[1];
  }

  [[nodiscard]] constexpr float centre(unsigned cell, int axis) const {
    return (static_cast<float>(along(cell, axis)) + 0.5F) / static_cast<float>(sides[axis]);
  }

  [[nodiscard]] float value(unsigned cell, int channel) const {
    const Index place = along(cell, 0) * strides[0] + along(cell, 1) * strides[1] +
                        along(cell, 2) * strides[2] + channel * channel_stride;
    if (value_bytes == 1) return static_cast<const unsigned char*>(values)[place];
    if (value_bytes == 2) return static_cast<const unsigned short*>(values)[place];
    return static_cast<const float*>(values)[place];
  }

  [[nodiscard]] float target(unsigned cell, int channel) const {
    return (value(cell, channel) - shift) * scale;
  }
};

}  // namespace sprintnn
