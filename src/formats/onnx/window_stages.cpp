// The stages that slide a window over maps.
#include <algorithm>

#include "formats/onnx/stages.hpp"

namespace sprintnn::onnx {
namespace {

/// A flow as a stage's maps, scaled channel by channel and then framed with zeros.
struct FramedMaps {
  StagePointer stage;
  ChannelAffine channels;
  Window frame;

  [[nodiscard]] bool is_shifted() const {
    return std::ranges::any_of(channels.shifts, [](double shift) { return shift != 0; });
  }

  /// Spends nodes on the scaling.
  void apply_scaling() {
    const MapShape maps = stage->shape.maps;
    const Value flow = outputs_of(stage, {1, maps.channels, maps.height, maps.width});
    stage = exact(affine(flow, along_channels(flow, channels.scales), along_channels(flow, channels.shifts)));
    std::ranges::fill(channels.scales, 1);
    std::ranges::fill(channels.shifts, 0);
  }

  [[nodiscard]] Window framed(Window window) const {
    window.y.pad_before += frame.y.pad_before;
    window.y.pad_after += frame.y.pad_after;
    window.x.pad_before += frame.x.pad_before;
    window.x.pad_after += frame.x.pad_after;
    return window;
  }
};

bool pads(const Window& window) { return window.padded({1}) != MapShape{1}; }

std::optional<Window> frame_of(const Value& flow) {
  const MapShape outer = maps_of(flow);
  const MapShape inner = flow.stage->shape.maps;
  const Index first = std::ranges::find(flow.units, 0) - flow.units.begin();
  if (outer.channels != inner.channels || first >= outer.positions()) return std::nullopt;
  const int top = static_cast<int>(first / outer.width);
  const int left = static_cast<int>(first % outer.width);
  const Window frame{.y = {.pad_before = top, .pad_after = outer.height - inner.height - top},
                     .x = {.pad_before = left, .pad_after = outer.width - inner.width - left}};
  if (frame.y.pad_after < 0 || frame.x.pad_after < 0) return std::nullopt;
  for (Index i = 0; i < flow.size(); ++i) {
    const Index y = i % outer.positions() / outer.width - top;
    const Index x = i % outer.width - left;
    const bool inside = y >= 0 && y < inner.height && x >= 0 && x < inner.width;
    if (inside ? flow.units[i] != i / outer.positions() * inner.positions() + y * inner.width + x
               : flow.units[i] >= 0 || flow.numbers[i] != 0)
      return std::nullopt;
  }
  return frame;
}

FramedMaps exact_maps(const Value& flow) {
  const MapShape maps = maps_of(flow);
  return {
      reshaped(exact(flow), maps), {std::vector(maps.channels, 1.0), std::vector(maps.channels, 0.0)}, {}};
}

/// Leaves padding and scaling to the window's layer, if the flow is no more than that of a stage's maps.
FramedMaps find_maps(const Value& flow) {
  const Value simplest = absorbed(flow);
  const std::optional<Window> frame = frame_of(simplest);
  const std::optional<ChannelAffine> channels = frame ? channel_affine(simplest) : std::nullopt;
  return channels ? FramedMaps{simplest.stage, *channels, *frame} : exact_maps(simplest);
}

Value maps_from(Stage stage, int rank) {
  const auto [channels, height, width] = stage.shape.maps;
  return outputs_of(shared(std::move(stage)),
                    rank == 3 ? Dims{1, channels, width} : Dims{1, channels, height, width});
}

}  // namespace

std::optional<ChannelAffine> channel_affine(const Value& flow) {
  const MapShape& maps = flow.stage->shape.maps;
  ChannelAffine channels{std::vector(maps.channels, 1.0), std::vector(maps.channels, 0.0)};
  std::vector<bool> seen(maps.channels);
  for (Index i = 0; i < flow.size(); ++i) {
    if (flow.units[i] < 0) continue;
    const Index channel = flow.units[i] / maps.positions();
    if (seen[channel] &&
        (channels.scales[channel] != flow.scales[i] || channels.shifts[channel] != flow.numbers[i]))
      return std::nullopt;
    seen[channel] = true;
    channels.scales[channel] = flow.scales[i];
    channels.shifts[channel] = flow.numbers[i];
  }
  return channels;
}

MapShape maps_of(const Value& flow) {
  if (flow.rank() != 3 && flow.rank() != 4)
    refuse("its input is {}, and windows slide along one or two axes only", flow.shape_text());
  return {static_cast<int>(flow.dims[1]), flow.rank() == 4 ? static_cast<int>(flow.dims[2]) : 1,
          static_cast<int>(flow.dims.back())};
}

Value convolved(const Value& flow, const Window& window, std::span<const double> weights, Index channels,
                Index groups) {
  FramedMaps maps = find_maps(flow);
  const Window framed = maps.framed(window);
  // The padding is not shifted, so the shift is not the same for every window.
  if (pads(framed) && maps.is_shifted()) maps.apply_scaling();
  Stage stage = make_stage(node::Convolution{static_cast<int>(channels), framed}, {maps.stage});
  const Index taps = window.taps();
  const Index inputs = flow.dims[1];
  const Index group_inputs = inputs / groups;
  for (Index output = 0; output < channels; ++output) {
    double bias = 0;
    for (Index i = 0; i < group_inputs * taps; ++i) {
      const Index input = output / (channels / groups) * group_inputs + i / taps;
      const double weight = weights[output * group_inputs * taps + i];
      stage.weights[(output * inputs + input) * taps + i % taps] =
          static_cast<float>(weight * maps.channels.scales[input]);
      bias += weight * maps.channels.shifts[input];
    }
    stage.biases[output] = static_cast<float>(bias);
  }
  return maps_from(std::move(stage), flow.rank());
}

Value pooled(const Value& flow, node::Pool pool) {
  FramedMaps maps = find_maps(flow);
  if (pads(maps.frame)) {
    // A frame's zeros are values, so they can pass for padding only in an average that counts all of it.
    const Window framed = maps.framed(pool.window);
    const auto fits = [](const Slide& slide) {
      return std::max(slide.pad_before, slide.pad_after) < slide.size;
    };
    if (pool.maximum || (pads(pool.window) && !pool.window.counts_padding) || !fits(framed.y) ||
        !fits(framed.x)) {
      maps = exact_maps(flow);
    } else {
      pool.window = framed;
      pool.window.counts_padding = true;
    }
  }
  const bool commutes = pool.maximum
                            ? std::ranges::min(maps.channels.scales) >= 0
                            : !(pool.window.counts_padding && pads(pool.window) && maps.is_shifted());
  if (!commutes) maps.apply_scaling();
  const Value result = maps_from(make_stage(pool, {maps.stage}), flow.rank());
  return affine(result, along_channels(result, maps.channels.scales),
                along_channels(result, maps.channels.shifts));
}

}  // namespace sprintnn::onnx
