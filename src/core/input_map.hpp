// How a row of the data becomes a network's inputs. Engines apply it on their own device, so the encoded
// rows never exist on the host.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

namespace sprintnn {

/// A function of z = (value - shift) * scale. A missing value, NaN, gives 0 in all but `missing`.
enum class InputShape : std::uint8_t {
  linear,
  soft_clip,  ///< z / sqrt(1 + (z / 3)²), which stays within ±3.
  ramp,       ///< z clamped to [0, 1]: one bin of a piecewise-linear encoding.
  equals,     ///< 1 where the value is `shift`: one category of a one-hot encoding.
  sine,
  missing  ///< 1 for NaN.
};

/// Beyond this a soft clip is ±3 to the last bit, and the square could overflow.
constexpr float kSoftClipReach = 1e9F;

struct InputMap {
  /// One for each input.
  std::vector<float> shift;
  std::vector<float> scale;
  /// One for each input, or both empty in a plain map: its input i is column i, linear and never missing.
  std::vector<int> source = {};
  std::vector<InputShape> shape = {};
  /// The values in a row of the data, if the map is not plain.
  int columns = 0;

  static InputMap identity(int inputs) {
    return {std::vector<float>(inputs, 0), std::vector<float>(inputs, 1)};
  }

  [[nodiscard]] int inputs() const { return static_cast<int>(shift.size()); }
  [[nodiscard]] bool is_plain() const { return columns == 0; }
  [[nodiscard]] int row_size() const { return is_plain() ? inputs() : columns; }

  void add(int column, InputShape input_shape, float input_shift = 0, float input_scale = 1) {
    source.push_back(column);
    shape.push_back(input_shape);
    shift.push_back(input_shift);
    scale.push_back(input_scale);
  }

  /// Input `i` of a row.
  template <class Real, class Element>
  [[nodiscard]] Real encode(const Element* row, int i) const {
    if (is_plain()) return (static_cast<Real>(row[i]) - shift[i]) * scale[i];
    const auto value = static_cast<Real>(row[source[i]]);
    if (std::isnan(value)) return shape[i] == InputShape::missing ? 1 : 0;
    const Real z = (value - shift[i]) * scale[i];
    switch (shape[i]) {
      case InputShape::linear:
        return z;
      case InputShape::soft_clip: {
        const Real bounded = std::clamp<Real>(z, -kSoftClipReach, kSoftClipReach);
        return bounded / std::sqrt(1 + bounded * bounded * (Real{1} / 9));
      }
      case InputShape::ramp:
        return std::min<Real>(std::max<Real>(z, 0), 1);
      case InputShape::equals:
        return value == shift[i] ? 1 : 0;
      case InputShape::sine:
        return std::sin(z);
      case InputShape::missing:
        break;
    }
    return 0;
  }
};

}  // namespace sprintnn
