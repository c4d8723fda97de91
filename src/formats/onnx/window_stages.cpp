// The stages that slide a window over maps.
#include <algorithm>

#include "formats/onnx/stages.hpp"

namespace sprintnn::onnx {
namespace {

/// A flow as a stage's maps, scaled channel by channel and then framed with zeros.
struct FramedMaps {
  std::shared_ptr<const Stage> stage;
  ChannelAffine channels;
  Window frame;

  [[nodiscard]] bool is_shifted() const {
    return std::ranges::any_of(channels.shifts, [](double shift) { return shift != 0; });
  }

  /// Spends a layer on the scaling.
  void apply_scaling() {
    stage = std::make_shared<const Stage>(scaling_stage(stage, channels));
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
  const MapShape inner = flow.stage->gives;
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

std::optional<FramedMaps> find_maps(const Value& flow) {
  if (flow.stage->role == Stage::Role::data) {
    const std::optional<Value> inputs = entered(flow, maps_of(flow));
    return inputs ? find_maps(*inputs) : std::nullopt;
  }
  if (!flow.stage->holds_maps) return std::nullopt;
  const Value simplest = absorbed(flow).value_or(flow);
  const std::optional<Window> frame = frame_of(simplest);
  const std::optional<ChannelAffine> channels = channel_affine(simplest);
  if (!frame || !channels) return std::nullopt;
  return FramedMaps{simplest.stage, *channels, *frame};
}

FramedMaps needed_maps(const Value& flow) {
  if (std::optional<FramedMaps> maps = find_maps(flow)) return std::move(*maps);
  if (flow.stage->parent && !flow.stage->holds_maps)
    refuse("it follows a dense layer, and convolutions and pooling must come before those");
  refuse("its maps were reordered, cropped, scaled place by place or padded with other than zeros");
}

Value maps_from(Stage stage, int rank) {
  const auto [channels, height, width] = stage.gives;
  return outputs_of(std::move(stage),
                    rank == 3 ? Dims{1, channels, width} : Dims{1, channels, height, width});
}

}  // namespace

std::optional<ChannelAffine> channel_affine(const Value& flow) {
  const MapShape& maps = flow.stage->gives;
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

Stage scaling_stage(const std::shared_ptr<const Stage>& parent, const ChannelAffine& channels) {
  const int count = parent->gives.channels;
  Stage stage = stage_after(parent, {.units = count, .kind = LayerKind::convolution});
  for (Index i = 0; i < count; ++i) stage.weights[i * count + i] = static_cast<float>(channels.scales[i]);
  stage.biases.assign(channels.shifts.begin(), channels.shifts.end());
  return stage;
}

MapShape maps_of(const Value& flow) {
  if (flow.rank() != 3 && flow.rank() != 4)
    refuse("its input is {}, and windows slide along one or two axes only", flow.shape_text());
  return {static_cast<int>(flow.dims[1]), flow.rank() == 4 ? static_cast<int>(flow.dims[2]) : 1,
          static_cast<int>(flow.dims.back())};
}

bool can_slide_over(const Value& flow) { return (flow.rank() == 3 || flow.rank() == 4) && find_maps(flow); }

Value convolved(const Value& flow, const Window& window, std::span<const double> weights, Index channels,
                Index groups) {
  FramedMaps maps = needed_maps(flow);
  const Window framed = maps.framed(window);
  // The padding is not shifted, so the shift is not the same for every window.
  if (pads(framed) && maps.is_shifted()) maps.apply_scaling();
  Stage stage = stage_after(
      maps.stage, {.units = static_cast<int>(channels), .kind = LayerKind::convolution, .window = framed});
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

Value pooled(const Value& flow, LayerKind kind, const Window& window) {
  FramedMaps maps = needed_maps(flow);
  Window framed = maps.framed(window);
  if (pads(maps.frame)) {
    if (kind == LayerKind::max_pool || (pads(window) && !window.counts_padding))
      refuse("it follows a Pad whose zeros our pooling cannot count");
    framed.counts_padding = true;
  }
  const bool commutes = kind == LayerKind::max_pool
                            ? std::ranges::min(maps.channels.scales) >= 0
                            : !(framed.counts_padding && pads(framed) && maps.is_shifted());
  if (!commutes) maps.apply_scaling();
  const Value result = maps_from(stage_after(maps.stage, {.kind = kind, .window = framed}), flow.rank());
  return affine(result, along_channels(result, maps.channels.scales),
                along_channels(result, maps.channels.shifts));
}

}  // namespace sprintnn::onnx
