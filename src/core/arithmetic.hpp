// Shared with device code, so it includes nothing.
#pragma once

namespace sprintnn {

using Index = long long;

/// Every kernel works on square tiles of this many rows and columns.
constexpr int kTile = 16;
constexpr int kTileArea = kTile * kTile;

template <class T>
constexpr T ceil_div(T value, decltype(value) divisor) {
  return (value + divisor - 1) / divisor;
}

template <class T>
constexpr T round_up(T value, decltype(value) multiple) {
  return ceil_div(value, multiple) * multiple;
}

template <class T>
constexpr T tiles_in(T elements) {
  return ceil_div(elements, kTile);
}

}  // namespace sprintnn
