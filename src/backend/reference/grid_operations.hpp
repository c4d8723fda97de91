// The reference's hash grid. Only reference_engine.cpp includes this.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>

#include "backend/reference/reference_engine.hpp"

namespace sprintnn::reference {

/// One corner of the cell around a point.
struct GridCorner {
  Index entry = 0;
  double weight = 1;
  std::array<double, kMostGridAxes> slopes{1, 1, 1, 1};

  template <class Real>
  GridCorner(const GridShape& grid, const GridLevel& level, std::span<Real> point, int corner) {
    constexpr std::array<std::uint64_t, kMostGridAxes> kPrimes{1, 2654435761, 805459861, 3674653429};
    std::uint64_t hash = 0;
    std::uint64_t place = 0;
    for (int axis = grid.axes - 1; axis >= 0; --axis) {
      const double x = point[axis];
      const double position = level.scale * std::clamp(x, 0.0, 1.0) + 0.5;
      const double lower = std::isnan(x) ? 0 : std::floor(position);
      const bool upper = (corner >> axis) % 2 == 1;
      const double near = upper ? position - lower : lower + 1 - position;
      const double share = grid.smooth ? near * near * (3 - 2 * near) : near;
      const double by_position = (upper ? 1 : -1) * (grid.smooth ? 6 * near * (1 - near) : 1);
      weight *= share;
      for (int by = 0; by < grid.axes; ++by)
        slopes[by] *= by != axis ? share : x < 0 || x > 1 ? 0 : by_position * level.scale;
      const auto at = static_cast<std::uint64_t>(std::min<double>(lower + (upper ? 1 : 0), level.side - 1));
      hash ^= at * kPrimes[axis];
      place = place * level.side + at;
    }
    entry = level.first + static_cast<Index>(level.hashed ? hash % level.entries : place);
  }
};

/// Calls `visit(row, column of the output, place in the table, corner)`.
template <class Real>
template <class Visit>
void ReferenceEngine<Real>::for_each_corner(TensorId input, Visit visit) {
  const GridShape& grid = shapes().grid.value();
  for (Index row = 0; row < batch_.rows; ++row) {
    for (int level = 0; level < grid.level_count(); ++level) {
      for (int number = 0; number < grid.corners(); ++number) {
        const GridCorner corner(grid, grid.levels[level], tensors_[input].row(row), number);
        for (int feature = 0; feature < grid.features; ++feature)
          visit(row, level * grid.features + feature, corner.entry * grid.features + feature, corner);
      }
    }
  }
}

template <class Real>
void ReferenceEngine<Real>::run(const op::Grid& grid) {
  Matrix& output = tensors_[grid.output];
  std::ranges::fill(output.values, Real{0});
  for_each_corner(grid.input, [&](Index row, int column, Index place, const GridCorner& corner) {
    output(row, column) += static_cast<Real>(corner.weight * state(State::weights)[place]);
  });
}

template <class Real>
void ReferenceEngine<Real>::run(const op::GridBackward& backward) {
  Matrix& result = tensors_[backward.input_delta];
  std::ranges::fill(result.values, Real{0});
  for_each_corner(backward.input, [&](Index row, int column, Index place, const GridCorner& corner) {
    const double by_weight = tensors_[backward.delta](row, column) * state(State::weights)[place];
    for (Index axis = 0; axis < result.columns; ++axis)
      result(row, axis) += static_cast<Real>(by_weight * corner.slopes[axis]);
  });
}

template <class Real>
void ReferenceEngine<Real>::run(const op::UpdateGrid& update) {
  std::vector<Real> gradient(shapes().grid.value().values());
  for_each_corner(update.input, [&](Index row, int column, Index place, const GridCorner& corner) {
    gradient[place] += static_cast<Real>(corner.weight * tensors_[update.delta](row, column));
  });
  for (Index place = 0; place < std::ssize(gradient); ++place) {
    if (gradient[place] != 0 || update.optimizer == kGradientOnly)
      advance_parameter(place, update.optimizer, gradient[place], batch_.step.under(shapes().grid_rule));
  }
}

}  // namespace sprintnn::reference
