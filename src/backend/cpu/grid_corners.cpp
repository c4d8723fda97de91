// `GridCell` on vectors, which run along the rows.
#include "backend/cpu/grid_corners.hpp"

#include <hwy/cache_control.h>

#include <algorithm>
#include <array>
#include <bit>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/grid_corners.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace sprintnn::cpu::HWY_NAMESPACE {

/// What `GridCell` gives for a tile of points, by corner and then by row.
struct TileCorners {
  static constexpr int kMost = 1 << kMostGridAxes;

  /// Where each entry's values start, within the level.
  std::array<std::array<unsigned, kTile>, kMost> places;
  std::array<std::array<float, kTile>, kMost> weights;
};

/// Each axis doubles the corners that are known so far.
HWY_NOINLINE void find_corners(const GridShape& grid, const GridLevel& level, const float* points,
                               TileCorners& corners) {
  const hn::RebindToUnsigned<Floats> words;
  const auto features = static_cast<unsigned>(grid.features);
  const auto mask = hn::Set(words, level.entries * features - 1);
  for (int lane = 0; lane < kTile; lane += kLanes) {
    hn::StoreU(hn::Zero(words), words, &corners.places[0][lane]);
    store(1.0F, &corners.weights[0][lane]);
    for (int axis = 0; axis < grid.axes; ++axis) {
      const Real position = level.scale * limit(load(points + axis * kTile + lane), 0, 1) + 0.5F;
      const auto whole =
          hn::ConvertTo(hn::RebindToSigned<Floats>(), select(position > 0.0F, position, 0.0F).v);
      const Real up = position - hn::ConvertTo(Floats(), whole);
      const auto lower = hn::BitCast(words, whole);
      const auto upper = hn::Min(hn::Add(lower, hn::Set(words, 1)), hn::Set(words, level.side - 1));
      const auto add_side = [&](int first, auto coordinate, Real share) HWY_ATTR {
        const auto term = hn::Mul(coordinate, hn::Set(words, level.factor(axis) * features));
        const Real weight = grid.smooth ? share * share * (3.0F - 2.0F * share) : share;
        for (int known = 0; known < 1 << axis; ++known) {
          const auto place = hn::LoadU(words, &corners.places[known][lane]);
          hn::StoreU(level.hashed ? hn::And(hn::Xor(place, term), mask) : hn::Add(place, term), words,
                     &corners.places[first + known][lane]);
          store(load(&corners.weights[known][lane]) * weight, &corners.weights[first + known][lane]);
        }
      };
      add_side(1 << axis, upper, up);
      add_side(0, lower, 1.0F - up);
    }
  }
}

/// Calls `visit(first row, its tile's corners)`. The corners are found a tile ahead, and their entries asked
/// for, since a table seldom fits a core's own cache.
template <class Visit>
HWY_INLINE void for_each_tile(const LevelRows& batch, const float* table, Visit visit) {
  std::array<TileCorners, 2> found;
  for (Index tile = 0; tile <= tiles_in(batch.rows); ++tile) {
    if (TileCorners& next = found[tile % 2]; tile < tiles_in(batch.rows)) {
      find_corners(batch.grid, batch.level, batch.points + tile * batch.grid.axes * kTile, next);
      // A corner's neighbour along the first axis mostly shares its line.
      for (int corner = 0; batch.level.entries > kTileArea * kTile && corner < batch.grid.corners();
           corner += 2) {
        for (const unsigned place : next.places[corner]) hwy::Prefetch(table + place);
      }
    }
    if (tile > 0) visit((tile - 1) * kTile, found[(tile - 1) % 2]);
  }
}

template <int Features>
void blend_features(const LevelRows& batch, const float* table) {
  const hn::CappedTag<float, Features> d;
  const int corners = batch.grid.corners();
  for_each_tile(batch, table, [&](Index first, const TileCorners& found) HWY_ATTR {
    const auto rows = static_cast<int>(std::min<Index>(kTile, batch.rows - first));
    for (std::size_t feature = 0; feature < Features; feature += hn::MaxLanes(d)) {
      for (int row = 0; row < rows; ++row) {
        const auto add = [&](int corner, auto sum) HWY_ATTR {
          return hn::MulAdd(hn::Set(d, found.weights[corner][row]),
                            hn::LoadU(d, table + found.places[corner][row] + feature), sum);
        };
        auto sum = hn::Zero(d);
        for (int corner = 0; corner < corners; corner += 2) sum = add(corner + 1, add(corner, sum));
        hn::StoreU(sum, d, batch.features + (first + row) * kTile + feature);
      }
    }
  });
}

template <int Features>
void add_deltas(const LevelRows& batch, float* gradient, std::uint8_t* used_lines) {
  const hn::CappedTag<float, Features> d;
  const int corners = batch.grid.corners();
  const float* const deltas = batch.features;
  for_each_tile(batch, gradient, [&](Index first, const TileCorners& found) HWY_ATTR {
    const auto rows = static_cast<int>(std::min<Index>(kTile, batch.rows - first));
    for (std::size_t feature = 0; feature < Features; feature += hn::MaxLanes(d)) {
      for (int row = 0; row < rows; ++row) {
        const auto delta = hn::LoadU(d, deltas + (first + row) * kTile + feature);
        const auto add = [&](int corner) HWY_ATTR {
          float* const sum = gradient + found.places[corner][row] + feature;
          hn::StoreU(hn::MulAdd(hn::Set(d, found.weights[corner][row]), delta, hn::LoadU(d, sum)), d, sum);
        };
        for (int corner = 0; corner < corners; corner += 2) {
          add(corner);
          add(corner + 1);
        }
      }
    }
    for (int corner = 0; used_lines != nullptr && corner < corners; ++corner) {
      for (int row = 0; row < rows; ++row) used_lines[found.places[corner][row] / kTile] = 1;
    }
  });
}

void blend_level_here(const LevelRows& batch, const float* table) {
  static constexpr std::array kByFeatures{blend_features<1>, blend_features<2>, blend_features<4>,
                                          blend_features<8>};
  kByFeatures.at(std::countr_zero(static_cast<unsigned>(batch.grid.features)))(batch, table);
}

void add_level_gradient_here(const LevelRows& batch, float* gradient, std::uint8_t* used_lines) {
  static constexpr std::array kByFeatures{add_deltas<1>, add_deltas<2>, add_deltas<4>, add_deltas<8>};
  kByFeatures.at(std::countr_zero(static_cast<unsigned>(batch.grid.features)))(batch, gradient, used_lines);
}

}  // namespace sprintnn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sprintnn::cpu {

HWY_EXPORT(blend_level_here);
HWY_EXPORT(add_level_gradient_here);

void blend_level(const LevelRows& batch, const float* table) {
  HWY_DYNAMIC_DISPATCH(blend_level_here)(batch, table);
}

void add_level_gradient(const LevelRows& batch, float* gradient, std::uint8_t* used_lines) {
  HWY_DYNAMIC_DISPATCH(add_level_gradient_here)(batch, gradient, used_lines);
}

}  // namespace sprintnn::cpu
#endif
