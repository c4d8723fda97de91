#pragma once

#include <cmath>

#include "core/arithmetic.hpp"

namespace sprintnn {

/// What every back end measures beside an inverse, in the 1-norm. Both are infinite if elimination broke
/// down.
struct Conditioning {
  double plain = 0;
  /// Of the matrix after its rows, and then its columns, are scaled to absolute sums of 1. The same column
  /// scales weigh the candidates for a pivot, so a mere choice of units harms neither result nor verdict.
  double balanced = 0;
};

/// What a pivot's row is divided by. A pivot that has overflowed gives NaN, where it would leave a row of
/// plausible zeros.
template <class T>
T pivot_divisor(T pivot) {
  return std::isinf(pivot) ? NAN : -pivot;
}

/// The larger of the two, with NaN counting as infinite.
inline double worse_of(double worst, double value) {
  if (std::isnan(value)) return HUGE_VAL;
  return value > worst ? value : worst;
}

}  // namespace sprintnn
