// How a row of the data becomes a network's inputs. Engines apply it on their own device, so the encoded
// rows never exist on the host.
#pragma once

#include <array>
#include <map>
#include <vector>

#include "core/input_shape.hpp"

namespace sprintnn {

struct InputMap {
  /// One for each input.
  std::vector<float> shift;
  std::vector<float> scale;
  /// One for each input, or both empty in a plain map: its input i is column i, linear and never missing.
  std::vector<int> source = {};
  std::vector<InputShape> shape = {};
  /// The values in a row of the data, if the map is not plain.
  int columns = 0;
  /// For each input of the `quantile` shape. Those that it does not need have no height.
  std::map<int, std::array<Ramp, kQuantileRamps>> ramps = {};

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
};

}  // namespace sprintnn
