// The input encodings on the host, one value at a time.
#pragma once

#include <algorithm>
#include <cmath>

#include "core/input_map.hpp"

namespace sprintnn {
namespace scalar {

using std::sin;
using std::sqrt;

inline bool is_nan(double x) { return std::isnan(x); }
inline bool is_equal(double a, double b) { return a == b; }
inline float as_number(bool condition) { return condition ? 1 : 0; }

template <class Real>
Real zero_where(bool condition, Real x) {
  return condition ? 0 : x;
}

template <class Real>
Real clamp(Real x, float low, float high) {
  return std::clamp<Real>(x, low, high);
}

#define SPRINTNN_FORMULA inline
#include "expr/encodings.inl"
#undef SPRINTNN_FORMULA

}  // namespace scalar

/// Input `i` of a row of the data.
template <class Real, class Element>
Real encode_input(const InputMap& map, const Element* row, int i) {
  if (map.is_plain()) return (static_cast<Real>(row[i]) - map.shift[i]) * map.scale[i];
  const auto value = static_cast<Real>(row[map.source[i]]);
  if (map.shape[i] != InputShape::quantile)
    return scalar::encode(map.shape[i], value, map.shift[i], map.scale[i]);
  Real sum = 0;
  for (const Ramp& ramp : map.ramps.at(i))
    sum += scalar::quantile_term(value, ramp.shift, ramp.scale, ramp.height);
  return sum;
}

}  // namespace sprintnn
