// Shared with device code, so it includes nothing.
#pragma once

namespace sprintnn {

/// A function of z = (value - shift) * scale. A missing value, NaN, gives 0 in all but `missing`.
/// expr/encodings.inl has the formulas.
enum class InputShape : unsigned char {
  linear,
  soft_clip,  ///< z / sqrt(1 + (z / 3)²), which stays within ±3.
  ramp,       ///< z clamped to [0, 1]: one bin of a piecewise-linear encoding.
  equals,     ///< 1 where the value is `shift`: one category of a one-hot encoding.
  sine,
  missing,  ///< 1 for NaN.
  quantile  ///< The sum of `kQuantileRamps` ramps, which stand in for the input's own shift and scale.
};

/// `height` times a `ramp` of this shift and scale. Their sum is piecewise linear, and takes a number's
/// quantiles to those of a normal distribution.
struct Ramp {
  float shift;
  float scale;
  float height;
};

constexpr int kQuantileRamps = 32;

}  // namespace sprintnn
