// A convolution's three products, on maps whose vectors run along the batch (see map_view.hpp).
#include "backend/cpu/tile_kernels.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/convolution_kernels.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/convolution_block-inl.hpp"
#include "backend/cpu/winograd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace sprintnn::cpu::HWY_NAMESPACE {
namespace {

// NOLINTBEGIN(modernize-avoid-c-arrays): std::array is compiled without this instruction set.

/// A panel of weights serves every position before the next is touched.
template <Direction kDirection>
void slide(const PackedLayer& layer, const float* from, float* to) {
  constexpr bool kForward = kDirection == Direction::forward;
  const ConvolutionOffsets& offsets = layer.offsets;
  const TileView weights = kForward ? layer.view(State::weights) : layer.transposed.view();
  const std::vector<int>& columns = kForward ? offsets.channels : offsets.taps;
  const int positions = static_cast<int>(offsets.windows.size());
  Block block{};
  block.terms = kForward ? offsets.taps : offsets.channels;
  for (int panel = 0; panel * kTile < std::ssize(columns); ++panel) {
    const int width = std::min(kTile, static_cast<int>(columns.size()) - panel * kTile);
    const int blocks = ceil_div(width, kMostColumns);
    for (int first = 0; first < positions; first += kPositions) {
      block.positions = std::min(kPositions, positions - first);
      for (int i = 0; i < kPositions; ++i) {
        const int position = std::min(first + i, positions - 1);
        block.from[i] = from + (kForward ? offsets.windows[position] : position * kTile);
        block.to[i] = to + (kForward ? position * kTile : offsets.windows[position]);
      }
      for (int column = 0, left = blocks; left > 0; --left) {
        const int taken = (width - column) / left;
        block.weights = weights.tile(0, panel) + column;
        if (kForward) block.biases = weights.tile(layer.bias_tile(), panel) + column;
        block.columns = &columns[panel * kTile + column];
        multiply_columns<kDirection>(block, taken);
        column += taken;
      }
    }
  }
}

/// A run of positions, perhaps of several tiles of rows, that is short enough for a block's inputs to stay in
/// the nearest cache while the deltas pass.
struct Run {
  static constexpr int kLongest = 64;
  const float* inputs[kLongest];
  const float* deltas[kLongest];
  int length = 0;
};

struct Span {
  int first;
  int end;

  [[nodiscard]] int padded(int block) const { return round_up(end - first, block); }
};

/// Places past the end of a span repeat its last, and are dropped.
template <int kChannels, int kTaps>
HWY_NOINLINE void add_gradient_block(const Run& run, const ConvolutionOffsets& offsets, Span channels,
                                     Span taps, TileView result) {
  const Floats floats;
  Index channel_offsets[kChannels];
  Index tap_offsets[kTaps];
  Vector sums[kChannels][kTaps];
  for (int c = 0; c < kChannels; ++c) {
    channel_offsets[c] = offsets.channels[std::min(channels.first + c, channels.end - 1)];
    for (int t = 0; t < kTaps; ++t) sums[c][t] = hn::Zero(floats);
  }
  for (int t = 0; t < kTaps; ++t) tap_offsets[t] = offsets.taps[std::min(taps.first + t, taps.end - 1)];

  constexpr bool kHoldsChannels = kChannels < kTaps;
  constexpr int kHeld = std::min(kChannels, kTaps);
  constexpr int kPassing = std::max(kChannels, kTaps);
  const Index* const held_offsets = kHoldsChannels ? channel_offsets : tap_offsets;
  const Index* const passing_offsets = kHoldsChannels ? tap_offsets : channel_offsets;
  for (int i = 0; i < run.length; ++i) {
    const float* const held_from = kHoldsChannels ? run.deltas[i] : run.inputs[i];
    const float* const passing_from = kHoldsChannels ? run.inputs[i] : run.deltas[i];
#pragma GCC unroll 2
    for (int lane = 0; lane < kTile; lane += kLanes) {
      Vector held[kHeld];
#pragma GCC unroll 8
      for (int h = 0; h < kHeld; ++h) held[h] = hn::Load(floats, held_from + held_offsets[h] + lane);
#pragma GCC unroll 8
      for (int p = 0; p < kPassing; ++p) {
        const Vector passing = hn::Load(floats, passing_from + passing_offsets[p] + lane);
#pragma GCC unroll 8
        for (int h = 0; h < kHeld; ++h) {
          Vector& sum = kHoldsChannels ? sums[h][p] : sums[p][h];
          sum = hn::MulAdd(held[h], passing, sum);
        }
      }
    }
  }
#pragma GCC unroll 8
  for (int t = 0; t < kTaps; ++t) {
#pragma GCC unroll 8
    for (int c = 0; c < kChannels; ++c) {
      if (taps.first + t < taps.end && channels.first + c < channels.end)
        result.element(taps.first + t, channels.first + c) += sum_of(sums[c][t]);
    }
  }
}

template <int kChannels, int kTaps>
void add_gradient(const Run& run, const ConvolutionOffsets& offsets, Span channels, Span taps,
                  TileView result) {
  for (int tap = taps.first; tap < taps.end; tap += kTaps) {
    for (int channel = channels.first; channel < channels.end; channel += kChannels)
      add_gradient_block<kChannels, kTaps>(run, offsets, {channel, channels.end}, {tap, taps.end}, result);
  }
}

// NOLINTEND(modernize-avoid-c-arrays)

void add_bias_gradient(const Run& run, const PackedLayer& layer, Span channels, TileView result) {
  for (int channel = channels.first; channel < channels.end; ++channel) {
    Real sum = 0.0F;
    for (int i = 0; i < run.length; ++i) {
      const float* const slot = run.deltas[i] + layer.offsets.channels[channel];
      Real of_slot = load(slot);
      for (int lane = kLanes; lane < kTile; lane += kLanes) of_slot = of_slot + load(slot + lane);
      sum = sum + of_slot;
    }
    result.element(layer.bias_tile() * kTile, channel) += sum_of(sum);
  }
}

}  // namespace

void convolve_here(const PackedLayer& layer, const MapView& input, const MapView& output) {
  if (suits_winograd(layer.shape)) return Winograd(layer, input, output).run();
  slide<Direction::forward>(layer, input.data, output.data);
}

void convolve_backward_here(const PackedLayer& layer, const MapView& delta, const MapView& result) {
  std::fill_n(result.data, result.floats(), 0.0F);
  slide<Direction::backward>(layer, delta.data, result.data);
}

void sum_convolution_gradient_here(const StepContext& context, const op::ConvolutionGradient& gradient,
                                   const Box& patch, TileView result) {
  constexpr int kNarrow = kVectorsPerRow == 1 ? 4 : 3;
  constexpr int kWide = kVectorsPerRow == 1 ? 6 : 4;
  const PackedLayer& layer = context.layers[gradient.layer];
  const auto span_of = [](Range tiles, int extent) {
    return Span{std::min(static_cast<int>(tiles.first) * kTile, extent),
                std::min(static_cast<int>(tiles.end()) * kTile, extent)};
  };
  const Span channels = span_of(patch[0], layer.shape.outputs);
  const Span taps = span_of(patch[1], layer.shape.inputs);
  for (Index panel = patch[0].first; panel < patch[0].end(); ++panel)
    std::fill_n(result.tile(patch[1].first, panel), patch[1].count * kTileArea, 0.0F);

  const bool narrow_channels =
      channels.padded(kNarrow) * taps.padded(kWide) <= channels.padded(kWide) * taps.padded(kNarrow);
  Run run;
  const auto take_run = [&] {
    (narrow_channels ? add_gradient<kNarrow, kWide> : add_gradient<kWide, kNarrow>)(run, layer.offsets,
                                                                                    channels, taps, result);
    if (patch[1].end() > layer.bias_tile()) add_bias_gradient(run, layer, channels, result);
    run.length = 0;
  };
  for (Index tile = patch[2].first; tile < std::min(patch[2].end(), tiles_in(context.rows)); ++tile) {
    const float* const inputs = context.maps(gradient.input, tile).data;
    const float* delta = context.maps(gradient.delta, tile).data;
    for (const int window : layer.offsets.windows) {
      run.inputs[run.length] = inputs + window;
      run.deltas[run.length] = std::exchange(delta, delta + kTile);
      if (++run.length == Run::kLongest) take_run();
    }
  }
  if (run.length > 0) take_run();
}

}  // namespace sprintnn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sprintnn::cpu {

HWY_EXPORT(convolve_here);
HWY_EXPORT(convolve_backward_here);
HWY_EXPORT(sum_convolution_gradient_here);

void convolve(const PackedLayer& layer, const MapView& input, const MapView& output) {
  HWY_DYNAMIC_DISPATCH(convolve_here)(layer, input, output);
}

void convolve_backward(const PackedLayer& layer, const MapView& delta, const MapView& result) {
  HWY_DYNAMIC_DISPATCH(convolve_backward_here)(layer, delta, result);
}

void sum_convolution_gradient(const StepContext& context, const op::ConvolutionGradient& gradient,
                              const Box& patch, TileView result) {
  HWY_DYNAMIC_DISPATCH(sum_convolution_gradient_here)(context, gradient, patch, result);
}

}  // namespace sprintnn::cpu
#endif
