// `GridCell` on vectors, which run along the rows.
#include "backend/cpu/grid_corners.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/grid_corners.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace sprintnn::cpu::HWY_NAMESPACE {

/// Each axis doubles the corners that are known so far.
void find_corners_here(const GridShape& grid, const GridLevel& level, const float* points,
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

}  // namespace sprintnn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sprintnn::cpu {

HWY_EXPORT(find_corners_here);

void find_corners(const GridShape& grid, const GridLevel& level, const float* points, TileCorners& corners) {
  HWY_DYNAMIC_DISPATCH(find_corners_here)(grid, level, points, corners);
}

}  // namespace sprintnn::cpu
#endif
