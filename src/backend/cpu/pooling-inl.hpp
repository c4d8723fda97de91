// Pooling, forward and backward, on one tile of rows. Included once for each instruction set.
#if defined(SPRINTNN_CPU_POOLING_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef SPRINTNN_CPU_POOLING_INL
#undef SPRINTNN_CPU_POOLING_INL
#else
#define SPRINTNN_CPU_POOLING_INL
#endif

#include <algorithm>

#include "backend/cpu/map_view.hpp"
#include "backend/cpu/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace sprintnn::cpu::HWY_NAMESPACE {

/// The part of one window that lies inside the maps, for one vector of rows. All count floats.
struct PoolWindow {
  Index first;
  Index end;
  Index line;
  Index width;
  float share;  ///< Of each place, in an average.

  template <class Visit>
  HWY_INLINE void for_each_place(Visit visit) const {
    for (Index start = first; start < end; start += line) {
      for (Index place = start; place < start + width; place += kTile) visit(place);
    }
  }

  /// As in an activation, NaN passes through.
  [[nodiscard]] HWY_INLINE Real largest(const float* values) const {
    Real most = load(values + first);
    for_each_place([&](Index place) HWY_ATTR {
      const Real value = load(values + place);
      most = select(hn::Or(value > most, hn::IsNaN(value.v)), value, most);
    });
    return most;
  }
};

/// Calls `visit(window, vector)` for each vector of `outputs`.
template <class Visit>
HWY_INLINE void for_each_window(const Window& window, const MapShape& inputs, const MapView& outputs,
                                Visit visit) {
  const Index line = Index{inputs.width} * kTile;
  for (int channel = 0; channel < inputs.channels; ++channel) {
    float* output = outputs.slot(channel, 0);
    for (int y = 0; y < outputs.shape.height; ++y) {
      const int top = std::max(0, window.y.input(y, 0));
      const int height = std::min(inputs.height, window.y.input(y, window.y.size)) - top;
      for (int x = 0; x < outputs.shape.width; ++x, output += kTile) {
        const Index left = std::max(0, window.x.input(x, 0));
        const Index width = std::min(inputs.width, window.x.input(x, window.x.size)) - left;
        const Index first = channel * channel_stride(inputs) + top * line + left * kTile;
        const float share = 1 / static_cast<float>(window.counts_padding ? window.taps() : height * width);
        for (int lane = 0; lane < kTile; lane += kLanes)
          visit(PoolWindow{first + lane, first + height * line, line, width * kTile, share}, output + lane);
      }
    }
  }
}

inline void pool(const LayerShape& layer, const MapView& input, const MapView& output) {
  const float* const values = input.data;
  if (layer.kind == LayerKind::max_pool) {
    return for_each_window(layer.window, input.shape, output,
                           [&](const PoolWindow& window, float* to)
                               HWY_ATTR { store(window.largest(values), to); });
  }
  for_each_window(layer.window, input.shape, output, [&](const PoolWindow& window, float* to) HWY_ATTR {
    Real sum = 0.0F;
    window.for_each_place([&](Index place) HWY_ATTR { sum = sum + load(values + place); });
    store(sum * window.share, to);
  });
}

inline void pool_backward(const LayerShape& layer, const float* values, const MapView& delta,
                          const MapView& result) {
  float* const sums = result.data;
  std::fill_n(sums, result.floats(), 0.0F);
  if (layer.kind == LayerKind::max_pool) {
    return for_each_window(layer.window, result.shape, delta,
                           [&](const PoolWindow& window, const float* from) HWY_ATTR {
                             const Real largest = window.largest(values);
                             Real unclaimed = load(from);
                             window.for_each_place([&](Index place) HWY_ATTR {
                               const Condition smaller = load(values + place) < largest;
                               store(load(sums + place) + select(smaller, 0.0F, unclaimed), sums + place);
                               unclaimed = select(smaller, unclaimed, 0.0F);
                             });
                           });
  }
  for_each_window(
      layer.window, result.shape, delta, [&](const PoolWindow& window, const float* from) HWY_ATTR {
        const Real share = load(from) * window.share;
        window.for_each_place([&](Index place) HWY_ATTR { store(load(sums + place) + share, sums + place); });
      });
}

}  // namespace sprintnn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
