#pragma once

#include <span>
#include <type_traits>
#include <vector>

#include "core/arithmetic.hpp"
#include "core/grid_cell.hpp"

namespace sprintnn {

/// A multiresolution hash grid. Its table is [entry][feature], and it gives [level][feature].
struct GridShape {
  int axes = 0;
  int features = 0;
  /// A level has at most 2 to this power of entries.
  int log2_entries = 0;
  /// Smoothstep weights in place of linear ones, which give a continuous derivative.
  bool smooth = false;
  std::vector<GridLevel> levels = {};

  /// With a level for each of `scales`. Throws `OptionError` for what no grid can have.
  static GridShape with_scales(int axes, int features, int log2_entries, bool smooth,
                               std::span<const float> scales);

  [[nodiscard]] int level_count() const { return static_cast<int>(levels.size()); }
  [[nodiscard]] int corners() const { return 1 << axes; }
  [[nodiscard]] int outputs() const { return level_count() * features; }
  [[nodiscard]] Index entries() const { return Index{levels.back().first} + levels.back().entries; }
  [[nodiscard]] Index values() const { return entries() * features; }

  /// Calls `visit` with the number of axes as a constant.
  template <class Visit>
  void with_axes(Visit visit) const {
    if (axes == 1) return visit(std::integral_constant<int, 1>());
    if (axes == 2) return visit(std::integral_constant<int, 2>());
    if (axes == 3) return visit(std::integral_constant<int, 3>());
    visit(std::integral_constant<int, kMostGridAxes>());
  }

  bool operator==(const GridShape&) const = default;
};

/// The coarsest level has `base` corners along a side, and each further one `growth` times as many. Throws
/// `OptionError` for numbers that give no such levels.
std::vector<float> grid_scales(int levels, double base, double growth);

}  // namespace sprintnn
