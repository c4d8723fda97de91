#include "backend/cpu/packed_grid.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <type_traits>
#include <utility>

#include "backend/cpu/grid_corners.hpp"

namespace sprintnn::cpu {
namespace {

/// Calls `visit(row, its tile's corners, their number, the features as a constant)`.
template <class Visit>
void for_each_point(const GridShape& grid, int level, TileView points, Index rows, Visit visit) {
  const auto run = [&](auto features) {
    const int corners = grid.corners();
    std::array<float, std::size_t{kMostGridAxes} * kTile> by_axis{};
    TileCorners found;
    for (Index first = 0; first < rows; first += kTile) {
      const Index end = std::min(first + kTile, rows);
      for (int axis = 0; axis < grid.axes; ++axis) {
        for (Index row = first; row < end; ++row)
          by_axis[axis * kTile + row - first] = points.data[row * kTile + axis];
      }
      find_corners(grid, grid.levels[level], by_axis.data(), found);
      for (Index row = first; row < end; ++row) visit(row, found, corners, features);
    }
  };
  if (grid.features == 1) return run(std::integral_constant<int, 1>());
  if (grid.features == 2) return run(std::integral_constant<int, 2>());
  if (grid.features == 4) return run(std::integral_constant<int, 4>());
  run(std::integral_constant<int, 8>());
}

}  // namespace

PackedGrid::PackedGrid(GridShape shape, bool training) : shape_(std::move(shape)), starts_{0} {
  for (const GridLevel& level : shape_.levels)
    starts_.push_back(starts_.back() + round_up(Index{level.entries} * shape_.features, kTile));
  const Index lines = starts_.back() / kTile;
  for (int part = 0; part < (training ? kStateParts : 1); ++part) state_[part] = TileMatrix(lines, kTile);
  if (!training) return;
  gradient_ = TileMatrix(lines, kTile);
  used_lines_.resize(lines);
}

void PackedGrid::write(State part, std::span<const float> values) {
  for (int index = 0; const GridLevel& level : shape_.levels) {
    std::copy_n(&values[Index{level.first} * shape_.features], Index{level.entries} * shape_.features,
                start_of(state_[static_cast<int>(part)], index++));
  }
}

void PackedGrid::read(State part, std::span<float> values) const {
  for (int index = 0; const GridLevel& level : shape_.levels) {
    std::copy_n(start_of(state_[static_cast<int>(part)], index++), Index{level.entries} * shape_.features,
                &values[Index{level.first} * shape_.features]);
  }
}

void PackedGrid::encode(TileView points, Index rows, TileView outputs) const {
  for (int level = 0; level < shape_.level_count(); ++level) {
    const float* const table = start_of(state_[static_cast<int>(State::weights)], level);
    float* const column = &outputs.element(0, level * shape_.features);
    for_each_point(shape_, level, points, rows,
                   [=](Index row, const TileCorners& found, int corners, auto features) {
                     std::array<float, features> sums{};
                     for (int corner = 0; corner < corners; ++corner) {
                       const float* const entry = table + found.places[corner][row % kTile];
                       for (int i = 0; i < features; ++i)
                         sums[i] += found.weights[corner][row % kTile] * entry[i];
                     }
                     std::memcpy(column + row * kTile, sums.data(), sizeof sums);
                   });
  }
}

void PackedGrid::backward(TileView points, TileView deltas, Index rows, TileView result) const {
  std::fill_n(result.data, round_up(rows, kTile) * kTile, 0.0F);
  const int features = shape_.features;
  shape_.with_axes([&](auto axes) {
    for (int level = 0; level < shape_.level_count(); ++level) {
      const float* const table = start_of(state_[static_cast<int>(State::weights)], level);
      for (Index row = 0; row < rows; ++row) {
        const GridCell<axes.value> cell(shape_.levels[level], &points.element(row, 0), shape_.smooth);
        const float* const delta = &deltas.element(row, level * features);
        for (int corner = 0; corner < cell.kCorners; ++corner) {
          const float by_weight =
              std::inner_product(delta, delta + features, table + cell.entry(corner) * features, 0.0F);
          for (int axis = 0; axis < axes; ++axis)
            result.element(row, axis) += by_weight * cell.slope(corner, axis);
        }
      }
    }
  });
}

PackedGrid::Level PackedGrid::sum_gradient(int level, TileView points, TileView deltas, Index rows) {
  float* const gradient = start_of(gradient_, level);
  std::uint8_t* const used = &used_lines_[starts_[level] / kTile];
  const float* const column = &deltas.element(0, level * shape_.features);
  for_each_point(shape_, level, points, rows,
                 [=](Index row, const TileCorners& found, int corners, auto features) {
                   std::array<float, features> delta;
                   std::memcpy(delta.data(), column + row * kTile, sizeof delta);
                   for (int corner = 0; corner < corners; ++corner) {
                     const std::size_t place = found.places[corner][row % kTile];
                     const float weight = found.weights[corner][row % kTile];
                     for (int i = 0; i < features; ++i) gradient[place + i] += weight * delta[i];
                     used[place / kTile] = 1;
                   }
                 });
  return {{start_of(state_[0], level), start_of(state_[1], level), start_of(state_[2], level)},
          gradient,
          {used, used + (starts_[level + 1] - starts_[level]) / kTile}};
}

}  // namespace sprintnn::cpu
