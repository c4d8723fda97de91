#include "backend/cpu/packed_grid.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "backend/cpu/grid_corners.hpp"

namespace sprintnn::cpu {
namespace {

/// As `LevelRows` has them. They last until the thread's next call.
const float* points_by_axis(TileView points, Index rows, int axes) {
  thread_local std::vector<float> by_axis;
  by_axis.resize(std::max<Index>(round_up(rows, kTile) * axes, std::ssize(by_axis)));
  for (Index first = 0; first < rows; first += kTile) {
    for (Index axis = 0; axis < axes; ++axis) {
      for (Index row = 0; row < kTile; ++row)
        by_axis[first * axes + axis * kTile + row] =
            first + row < rows ? points.data[(first + row) * kTile + axis] : 0;
    }
  }
  return by_axis.data();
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
  const float* const by_axis = points_by_axis(points, rows, shape_.axes);
  for (int level = 0; level < shape_.level_count(); ++level) {
    blend_level({shape_, shape_.levels[level], by_axis, rows, &outputs.element(0, level * shape_.features)},
                start_of(state_[static_cast<int>(State::weights)], level));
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

void PackedGrid::sum_gradients(Range levels, TileView points, TileView deltas, Index rows,
                               const std::function<void(const Level&)>& use) {
  const float* const by_axis = points_by_axis(points, rows, shape_.axes);
  for (auto level = static_cast<int>(levels.first); level < levels.end(); ++level) {
    const std::span used =
        std::span(used_lines_).subspan(starts_[level] / kTile, (starts_[level + 1] - starts_[level]) / kTile);
    // With so many rows, few lines go unused, and marking the others would cost more than visiting them.
    const bool uses_most = rows >= std::ssize(used);
    if (uses_most) std::ranges::fill(used, 1);
    add_level_gradient(
        {shape_, shape_.levels[level], by_axis, rows, &deltas.element(0, level * shape_.features)},
        start_of(gradient_, level), uses_most ? nullptr : used.data());
    use({{start_of(state_[0], level), start_of(state_[1], level), start_of(state_[2], level)},
         start_of(gradient_, level),
         used});
  }
}

}  // namespace sprintnn::cpu
