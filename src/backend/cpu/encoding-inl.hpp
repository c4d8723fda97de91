// An `InputMap` that is not plain, for one tile of rows. Vectors run along the rows, so that all lanes share
// an input's shape. Included once for each instruction set.
#if defined(SPRINTNN_CPU_ENCODING_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef SPRINTNN_CPU_ENCODING_INL
#undef SPRINTNN_CPU_ENCODING_INL
#else
#define SPRINTNN_CPU_ENCODING_INL
#endif

#include "backend/cpu/transpose-inl.hpp"
#include "core/input_map.hpp"

HWY_BEFORE_NAMESPACE();
namespace sprintnn::cpu::HWY_NAMESPACE {

HWY_INLINE Real clamp(Real x, float low, float high) { return hn::Min(max(x, low).v, Real(high).v); }
HWY_INLINE Condition is_nan(Real x) { return hn::IsNaN(x.v); }
HWY_INLINE Condition is_equal(Real a, Real b) { return hn::Eq(a.v, b.v); }
HWY_INLINE Real as_number(Condition condition) { return select(condition, 1.0F, 0.0F); }
HWY_INLINE Real zero_where(Condition condition, Real x) { return select(condition, 0.0F, x); }

#define SPRINTNN_FORMULA HWY_INLINE
#include "expr/encodings.inl"
#undef SPRINTNN_FORMULA

HWY_INLINE Real encode_lanes(const InputMap& map, int input, Real values) {
  if (map.shape[input] != InputShape::quantile)
    return encode(map.shape[input], values, map.shift[input], map.scale[input]);
  Real sum = 0.0F;
  for (const Ramp& ramp : map.ramps.at(input))
    sum = sum + quantile_term(values, ramp.shift, ramp.scale, ramp.height);
  return sum;
}

/// Fills a tile with the map's inputs from `first` on; with zeros where the map has none.
template <class Element>
void encode_tile(const InputMap& map, const Element* const* rows, int first, float* tile) {
  HWY_ALIGN std::array<float, kTileArea> by_input;
  HWY_ALIGN std::array<float, kTile> values{};
  for (int i = first, loaded = -1; i < first + kTile; ++i) {
    float* const to = &by_input[Index{i - first} * kTile];
    if (i < 0 || i >= map.inputs()) {
      std::fill_n(to, kTile, 0.0F);
      continue;
    }
    // The bins of one column follow each other.
    if (std::exchange(loaded, map.source[i]) != map.source[i]) {
      for (int row = 0; row < kTile; ++row) values[row] = rows[row][loaded];
    }
    for (int lane = 0; lane < kTile; lane += kLanes)
      store(encode_lanes(map, i, load(&values[lane])), to + lane);
  }
  transpose([&](Index line) { return &by_input[line * kTile]; },
            [&](Index line) { return tile + line * kTile; });
}

}  // namespace sprintnn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
