#include "formats/c/grid.hpp"

#include <vector>

namespace sprintnn::c {
namespace {

constexpr const char* kAddEntry = R"(
    float weight = 1.0f;
    for (int a = 0; a < $axes; ++a) weight *= blend[a][corner >> a & 1];
    for (int j = 0; j < $features; ++j) y[level * $features + j] += weight * entry[j];)";

constexpr const char* kAddSlopes = R"(
    float by_weight = 0.0f;
    for (int j = 0; j < $features; ++j) by_weight += g[level * $features + j] * entry[j];
    for (int by = 0; by < $axes; ++by) {
      float slope = corner >> by & 1 ? slopes[by] : -slopes[by];
      for (int a = 0; a < $axes; ++a) slope *= a == by ? 1.0f : blend[a][corner >> a & 1];
      y[by] += by_weight * slope;
    })";

}  // namespace

std::string grid_loops(Source& source, const GridShape& grid, Direction direction) {
  std::vector<float> scales;
  // For each level: its side, its first entry, its mask or 0 if it is not hashed, and each axis's factor. A
  // hash keeps only its low bits, so those of a factor are enough, and fit an int.
  std::vector<int> layout;
  for (const GridLevel& level : grid.levels) {
    scales.push_back(level.scale);
    const unsigned mask = level.hashed ? level.entries - 1 : 0;
    layout.insert(layout.end(),
                  {static_cast<int>(level.side), static_cast<int>(level.first), static_cast<int>(mask)});
    for (int axis = 0; axis < grid.axes; ++axis)
      layout.push_back(static_cast<int>(level.hashed ? level.factor(axis) & mask : level.factor(axis)));
  }
  const bool forward = direction == Direction::forward;
  const std::string use =
      filled(forward ? kAddEntry : kAddSlopes, {{"axes", grid.axes}, {"features", grid.features}});
  const std::string slope = filled("slopes[a] = x[a] < 0.0f || x[a] > 1.0f ? 0.0f : $slope;",
                                   {{"slope", grid.smooth ? "6.0f * up * (1.0f - up) * scale" : "scale"}});
  return filled(R"(
    for (int i = 0; i < $size; ++i) y[i] = 0.0f;
    for (int level = 0; level < $levels; ++level) {
      const float scale = $scales[level];
      const int* const layout = $layout + level * (3 + $axes);
      unsigned long terms[$axes][2];
      float blend[$axes][2];
      $declared
      for (int a = 0; a < $axes; ++a) {
        const float position = scale * (x[a] < 0.0f ? 0.0f : x[a] > 1.0f ? 1.0f : x[a]) + 0.5f;
        const int lower = position > 0.0f ? (int)position : 0;
        const float up = position - (float)lower;
        for (int side = 0; side < 2; ++side) {
          const float share = side ? up : 1.0f - up;
          terms[a][side] = (unsigned long)(lower + side < layout[0] ? lower + side : lower) * layout[3 + a];
          blend[a][side] = $blend;
        }
        $kept
      }
      for (int corner = 0; corner < $corners; ++corner) {
        unsigned long sum = 0, hash = 0;
        for (int a = 0; a < $axes; ++a) {
          sum += terms[a][corner >> a & 1];
          hash ^= terms[a][corner >> a & 1];
        }
        const float* const entry = weights + (layout[1] + (layout[2] ? hash & layout[2] : sum)) * $features;
        $use
      }
    })",
                {{"size", forward ? grid.outputs() : grid.axes},
                 {"levels", grid.level_count()},
                 {"axes", grid.axes},
                 {"corners", grid.corners()},
                 {"features", grid.features},
                 {"scales", source.array("scales", scales)},
                 {"layout", source.array("levels", layout)},
                 {"blend", grid.smooth ? "share * share * (3.0f - 2.0f * share)" : "share"},
                 {"declared", forward ? "" : filled("float slopes[$axes];", {{"axes", grid.axes}})},
                 {"kept", forward ? "" : slope},
                 {"use", use}});
}

}  // namespace sprintnn::c
