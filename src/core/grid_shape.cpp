#include "core/grid_shape.hpp"

#include <algorithm>
#include <cmath>

#include "core/fail.hpp"

namespace sprintnn {
namespace {

/// With more cells along a side, float32 could no longer tell where in its cell a point lies.
constexpr float kMostGridCells = 1 << 22U;
constexpr Index kMostGridValues = Index{1} << 30U;

void check_level_count(Index levels) {
  if (levels < 1 || levels > kMostGridLevels)
    fail<OptionError>("it must have from 1 to {} levels, not {}", kMostGridLevels, levels);
}

}  // namespace

GridShape GridShape::with_scales(int axes, int features, int log2_entries, bool smooth,
                                 std::span<const float> scales) {
  if (axes < 1 || axes > kMostGridAxes) {
    fail<OptionError>(
        "it takes 1 to {} coordinates, and is given {} inputs; leave out the other columns, and the rows "
        "with gaps",
        kMostGridAxes, axes);
  }
  if (features != 1 && features != 2 && features != 4 && features != 8)
    fail<OptionError>("it must have 1, 2, 4 or 8 features, not {}", features);
  if (log2_entries < 4 || log2_entries > 24)
    fail<OptionError>("its log2 must be from 4 to 24, not {}", log2_entries);
  check_level_count(std::ssize(scales));
  GridShape grid{axes, features, log2_entries, smooth};
  const double most = std::ldexp(1, log2_entries);
  for (unsigned first = 0; const float scale : scales) {
    if (!(scale >= 1 && scale <= kMostGridCells)) {
      fail<OptionError>(
          "a level would have {:g} cells along a side, and may have 1 to {:.0f}; lower its growth", scale,
          kMostGridCells);
    }
    const unsigned side = static_cast<unsigned>(std::ceil(scale)) + 1;
    double corners = 1;
    for (int axis = 0; axis < axes; ++axis) corners *= side;
    grid.levels.push_back(
        {scale, side, first, static_cast<unsigned>(std::min(corners, most)), corners > most});
    first += grid.levels.back().entries;
  }
  if (grid.values() > kMostGridValues)
    fail<OptionError>("its table would hold {} values, and may hold {}; lower its log2", grid.values(),
                      kMostGridValues);
  return grid;
}

std::vector<float> grid_scales(int levels, double base, double growth) {
  check_level_count(levels);
  if (!(base >= 2 && base <= kMostGridCells))
    fail<OptionError>("its base must be from 2 to {:.0f}, not {}", kMostGridCells, base);
  if (!(growth >= 1 && growth <= 8)) fail<OptionError>("its growth must be from 1 to 8, not {}", growth);
  std::vector<float> scales(levels);
  for (float& scale : scales) {
    scale = static_cast<float>(base - 1);
    base *= growth;
  }
  return scales;
}

}  // namespace sprintnn
