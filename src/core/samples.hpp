#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/arithmetic.hpp"

namespace sprintnn {

/// A view of rows in host memory, row after row. Features come as floats or as bytes, and targets, which only
/// training needs, as classes or as numbers.
struct Samples {
  Index rows = 0;
  std::span<const float> floats = {};
  std::span<const std::uint8_t> bytes = {};
  std::span<const int> classes = {};
  std::span<const float> targets = {};
  std::span<const float> weights = {};  ///< Empty if every row weighs 1.
};

/// Column i is used as (value - shift[i]) * scale[i].
struct Scaling {
  std::vector<float> shift;
  std::vector<float> scale;
};

}  // namespace sprintnn
