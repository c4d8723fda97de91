#pragma once

#include <cmath>
#include <numbers>

namespace sprintnn {

/// A standard normal number from two that are uniform on the open interval (-1, 1), after Box and Muller.
inline double normal_of(double first, double second) {
  return std::sqrt(-2 * std::log((1 + first) / 2)) * std::cos(2 * std::numbers::pi * ((1 + second) / 2));
}

}  // namespace sprintnn
