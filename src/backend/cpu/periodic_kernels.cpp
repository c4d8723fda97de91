// The periodic layer, on tiles and on one row. Vectors run along the outputs.
#include "backend/cpu/periodic_kernels.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/periodic_kernels.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace sprintnn::cpu::HWY_NAMESPACE {
namespace {

/// Sixteen consecutive outputs of the layer.
class PeriodicPanel {
 public:
  PeriodicPanel(const PeriodicWeights& layer, Index panel)
      : first_(static_cast<int>(panel) * kTile),
        has_waves_(first_ + kTile > layer.columns.kept),
        sources_(&layer.sources[first_]),
        is_wave_(&layer.is_wave[first_]),
        weights_(layer.packed.tile(0, panel)),
        gains_(layer.packed.tile(1, panel)) {}

  [[nodiscard]] int source(int lane) const { return sources_[lane]; }
  [[nodiscard]] Real frequencies(int lane) const { return load(weights_ + lane); }

  [[nodiscard]] HWY_INLINE PeriodicOutput at(Real x, int lane) const {
    const Real phases = load(weights_ + kTile + lane);
    if (has_waves_)
      return periodic_output(load(is_wave_ + lane), x, frequencies(lane), phases, load(gains_ + lane));
    const Real z = frequencies(lane) * x + phases;
    return {load(gains_ + lane) * z, z, load(gains_ + lane)};
  }

  /// Calls `visit(place, lane, x)` on the first `rows` rows, where `place` counts from the top of a panel.
  template <class Visit>
  HWY_INLINE void for_each_vector(TileView inputs, Index rows, Visit visit) const {
    HWY_ALIGN std::array<float, kTileArea> gathered;
    for (Index tile = 0; tile < tiles_in(rows); ++tile) {
      const float* const x = has_waves_ ? gather(inputs.from_row_tile(tile), gathered.data())
                                        : inputs.tile(tile, first_ / kTile);
      const Index end = std::min<Index>(kTile, rows - tile * kTile) * kTile;
      for (int i = 0; i < end; i += kLanes) visit(tile * kTileArea + i, i % kTile, load(x + i));
    }
  }

 private:
  /// A number's outputs follow each other, so one broadcast serves a run of them.
  float* gather(TileView inputs, float* tile) const {
    for (int start = 0; start < kTile; ++start) {
      if (start > 0 && sources_[start] == sources_[start - 1]) continue;
      const float* const column = &inputs.element(0, sources_[start]);
      for (int lane = start - start % kLanes; lane < kTile; lane += kLanes) {
        const Condition is_earlier = inside(lane, start);
        for (int row = 0; row < kTileArea; row += kTile)
          store(start == 0 ? column[row] : select(is_earlier, load(tile + row + lane), column[row]),
                tile + row + lane);
      }
    }
    return tile;
  }

  int first_;
  bool has_waves_;
  const int* sources_;
  const float* is_wave_;
  const float* weights_;
  const float* gains_;
};

}  // namespace

void apply_periodic_here(const PeriodicWeights& layer, TileView inputs, Index rows, Range panels,
                         TileView outputs) {
  for (Index panel = panels.first; panel < panels.end(); ++panel) {
    const PeriodicPanel own(layer, panel);
    float* const to = outputs.tile(0, panel);
    own.for_each_vector(inputs, rows, [&](Index place, int lane, Real x) HWY_ATTR {
      store(own.at(x, lane).value, to + place);
    });
  }
}

void apply_periodic_to_row_here(const PeriodicWeights& layer, const float* inputs, float* outputs) {
  for (std::size_t output = 0; output < layer.sources.size(); ++output)
    outputs[output] = inputs[layer.sources[output]];
  for (Index panel = 0; panel < tiles_in(layer.columns.outputs()); ++panel, outputs += kTile) {
    const PeriodicPanel own(layer, panel);
    for (int lane = 0; lane < kTile; lane += kLanes)
      store(own.at(load(outputs + lane), lane).value, outputs + lane);
  }
}

void periodic_backward_here(const PeriodicWeights& layer, TileView inputs, TileView deltas, Index rows,
                            Range columns, TileView result) {
  for (Index panel = 0; panel < tiles_in(layer.columns.outputs()); ++panel) {
    const PeriodicPanel own(layer, panel);
    if (own.source(kTile - 1) < columns.first || own.source(0) >= columns.end()) continue;
    const float* const delta = deltas.tile(0, panel);
    own.for_each_vector(inputs, rows, [&](Index place, int lane, Real x) HWY_ATTR {
      HWY_ALIGN std::array<float, kLanes> shares;
      store(load(delta + place) * own.at(x, lane).by_phase * own.frequencies(lane), shares.data());
      for (int i = 0; i < kLanes; ++i) {
        if (const int source = own.source(lane + i); source >= columns.first && source < columns.end())
          result.element(place / kTile, source) += shares[i];
      }
    });
  }
}

void sum_periodic_gradient_here(const PeriodicWeights& layer, TileView inputs, TileView deltas, Index rows,
                                Index panel, float* weights, float* gains) {
  const PeriodicPanel own(layer, panel);
  const float* const delta = deltas.tile(0, panel);
  std::fill_n(weights, kTileArea, 0.0F);
  std::fill_n(gains, kTile, 0.0F);
  own.for_each_vector(inputs, rows, [&](Index place, int lane, Real x) HWY_ATTR {
    const PeriodicOutput output = own.at(x, lane);
    const Real by_phase = load(delta + place) * output.by_phase;
    store(load(weights + lane) + by_phase * x, weights + lane);
    store(load(weights + kTile + lane) + by_phase, weights + kTile + lane);
    store(load(gains + lane) + load(delta + place) * output.by_gain, gains + lane);
  });
}

}  // namespace sprintnn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sprintnn::cpu {

HWY_EXPORT(apply_periodic_here);
HWY_EXPORT(apply_periodic_to_row_here);
HWY_EXPORT(periodic_backward_here);
HWY_EXPORT(sum_periodic_gradient_here);

/// The padding repeats the last output's source, and has no gain.
PeriodicWeights::PeriodicWeights(const PeriodicColumns& layer_columns, TileView weights)
    : columns(layer_columns), packed(weights) {
  for (int padded = 0; padded < round_up(columns.outputs(), kTile); ++padded) {
    const int output = std::min(padded, columns.outputs() - 1);
    sources.push_back(columns.source(output));
    is_wave.push_back(columns.is_wave(output) ? 1 : 0);
  }
}

void PeriodicWeights::apply(TileView inputs, Index rows, Range panels, TileView outputs) const {
  HWY_DYNAMIC_DISPATCH(apply_periodic_here)(*this, inputs, rows, panels, outputs);
}

void PeriodicWeights::apply_to_row(const float* inputs, float* outputs) const {
  HWY_DYNAMIC_DISPATCH(apply_periodic_to_row_here)(*this, inputs, outputs);
}

void PeriodicWeights::add_backward(TileView inputs, TileView deltas, Index rows, Range wanted,
                                   TileView result) const {
  HWY_DYNAMIC_DISPATCH(periodic_backward_here)(*this, inputs, deltas, rows, wanted, result);
}

void PeriodicWeights::sum_gradient(TileView inputs, TileView deltas, Index rows, Index panel, float* weights,
                                   float* gains) const {
  HWY_DYNAMIC_DISPATCH(sum_periodic_gradient_here)(*this, inputs, deltas, rows, panel, weights, gains);
}

}  // namespace sprintnn::cpu
#endif
