// Piecewise-linear encodings of a number, fitted to a sorted sample of it that is not constant.
#pragma once

#include <array>
#include <vector>

#include "core/input_shape.hpp"

namespace sprintnn {

/// Up to `bins` ramps of height 1, with equal counts, or none if the number has only two values. Each rises
/// away from the median, so that a missing value, which gives zeros, is a typical one.
std::vector<Ramp> bin_ramps(const std::vector<double>& sorted, int bins);

/// Their sum is 0 at the median, and rises as the normal score of a value's rank does.
std::array<Ramp, kQuantileRamps> quantile_ramps(const std::vector<double>& sorted);

}  // namespace sprintnn
