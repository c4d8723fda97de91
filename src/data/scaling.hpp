#pragma once

#include "core/input_map.hpp"
#include "data/table.hpp"

namespace sprintnn {

/// A column's mean and standard deviation. The deviation of a constant column is exactly 0.
struct Spread {
  double mean = 0;
  double deviation = 0;

  /// From the sums of `count` values' differences from `origin`, and of their squares.
  static Spread of_differences(double origin, double sum, double squares, Index count);
};

/// The distance between the quartiles of a normal distribution, in standard deviations.
constexpr double kNormalQuartileRange = 1.349;

Spread spread_of(std::span<const double> values);

/// Pictures, whether in an array or flattened into a table.
bool holds_pictures(const Table& table);

/// Brings features to mean 0 and variance 1: a table's each on its own, and an image's pixels all together,
/// since a pixel that is nearly always blank would otherwise be magnified. A constant column gets scale 0, so
/// that a new value in it cannot move a prediction.
InputMap fit_feature_scaling(const Table& table);

}  // namespace sprintnn
