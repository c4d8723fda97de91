// The kernels on feature maps, one tile of rows at a time; graph/operations.hpp says what each computes.
#include "backend/cpu/tile_kernels.hpp"
#include "graph/picture_shift.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/map_kernels.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/epilogues-inl.hpp"
#include "backend/cpu/pooling-inl.hpp"
#include "backend/cpu/transpose-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace sprintnn::cpu::HWY_NAMESPACE {
namespace {

class MapTask {
 public:
  /// `local_tile` counts from the start of the task.
  MapTask(const StepContext& context, Index tile, Index local_tile)
      : context_(context), tile_(tile), local_tile_(local_tile) {}

  void operator()(const op::Shift& shift) const {
    const TileView input = rows(shift.input);
    const TileView output = rows(shift.output);
    for (unsigned row = 0; row < kTile; ++row) {
      PictureShift(context_.step.dropout_key, context_.rows_before + tile_ * kTile + row, shift.most)
          .apply(context_.network->picture,
                 [&](unsigned to, unsigned from) { output.element(row, to) = input.element(row, from); });
    }
  }

  void operator()(const op::Relayout& relayout) const {
    const bool to_maps = !context_.plan->graph.tensors[relayout.output].maps.empty();
    const MapView view = maps(to_maps ? relayout.output : relayout.input);
    const TileView tiles = rows(to_maps ? relayout.input : relayout.output);
    // Columns past the last are read as zeros, or written to nowhere.
    HWY_ALIGN std::array<float, kTile> spare{};
    const Index stride = channel_stride(view.shape);
    const Index gap = stride - view.shape.positions() * kTile;
    float* next = view.data;
    float* channel_end = next + stride - gap;
    Index left = view.shape.size();
    for (Index strip = 0; strip < tiles_in(view.shape.size()); ++strip) {
      std::array<float*, kTile> slots;
      for (float*& slot : slots) {
        if (next == channel_end) std::tie(next, channel_end) = std::pair(next + gap, channel_end + stride);
        slot = left-- > 0 ? std::exchange(next, next + kTile) : spare.data();
      }
      float* const tile = tiles.tile(0, strip);
      const auto in_tile = [&](Index line) { return tile + line * kTile; };
      const auto in_maps = [&](Index line) { return slots[line]; };
      to_maps ? transpose(in_tile, in_maps) : transpose(in_maps, in_tile);
    }
    if (to_maps) multiply(view, relayout.slope);
  }

  void operator()(const op::Pad& pad) const {
    const Window& window = context_.network->layers[pad.layer].window;
    const MapView input = maps(pad.input);
    const MapView output = maps(pad.output);
    const bool grows = output.shape.size() > input.shape.size();
    const MapView& inner = grows ? input : output;
    const MapView& outer = grows ? output : input;
    for (int channel = 0; channel < inner.shape.channels; ++channel) {
      float* cleared = outer.slot(channel, 0);
      for (Index y = 0; y < inner.shape.height; ++y) {
        float* const line = inner.slot(channel, y * inner.shape.width);
        float* const padded =
            outer.slot(channel, (y + window.y.pad_before) * outer.shape.width + window.x.pad_before);
        std::copy_n(grows ? line : padded, inner.shape.width * kTile, grows ? padded : line);
        if (grows) std::fill(std::exchange(cleared, padded + inner.shape.width * kTile), padded, 0.0F);
      }
      if (grows) std::fill(cleared, outer.slot(channel + 1, 0), 0.0F);
    }
    multiply(output, pad.slope);
  }

  void operator()(const op::SlideWindow& slide) const {
    const Layer& layer = context_.network->layers[slide.layer];
    const MapView output = maps(slide.output);
    if (layer.has_weights()) {
      convolve(context_.layers[slide.layer], maps(slide.input), output);
    } else {
      pool(layer, maps(slide.input), output);
    }
    if (slide.activation == Activation::identity && slide.slope == kNoTensor) return;
    const bool stored = slide.slope != kNoTensor && !context_.plan->is_recomputed(slide.slope);
    float* const slopes = stored ? maps(slide.slope).data : nullptr;
    const auto activate = routine_for<Activate>(slide.activation, Activations());
    for (Index i = 0; i < output.floats(); i += kTileArea)
      activate(output.data + i, stored ? slopes + i : nullptr);
    if (slide.dropout > 0) drop(slide, output, slopes);
  }

  void operator()(const op::SlideWindowBackward& backward) const {
    const Layer& layer = context_.network->layers[backward.layer];
    const MapView result = maps(backward.input_delta);
    if (layer.has_weights()) {
      convolve_backward(context_.layers[backward.layer], maps(backward.delta), result);
    } else {
      pool_backward(layer, backward.input == kNoTensor ? nullptr : maps(backward.input).data,
                    maps(backward.delta), result);
    }
    multiply(result, backward.slope);
  }

  template <class Other>
  void operator()(const Other& /*operation*/) const {
    HWY_DASSERT(false);
  }

 private:
  [[nodiscard]] Index tile_in(TensorId id) const {
    return context_.tensors[id].task_local ? local_tile_ : tile_;
  }
  [[nodiscard]] MapView maps(TensorId id) const { return context_.maps(id, tile_in(id)); }
  [[nodiscard]] TileView rows(TensorId id) const {
    return context_.tensors[id].view.from_row_tile(tile_in(id));
  }

  void multiply(const MapView& values, const op::Slope& slope) const {
    if (slope.tensor == kNoTensor) return;
    const float* const slopes = maps(context_.plan->read_in_place_of(slope.tensor)).data;
    const bool gated = context_.plan->is_recomputed(slope.tensor);
    for (Index i = 0; i < values.floats(); i += kTileArea)
      gated ? apply_gate(values.data + i, slopes + i, slope.gate) : apply_slope(values.data + i, slopes + i);
  }

  void drop(const op::SlideWindow& slide, const MapView& output, float* slopes) const {
    const DropoutMask mask(context_.step.dropout_key, slide.layer, output.shape.size(), slide.dropout);
    const auto first_row = static_cast<unsigned>(context_.rows_before + tile_ * kTile);
    unsigned column = 0;
    for (int channel = 0; channel < output.shape.channels; ++channel) {
      for (Index position = 0; position < output.shape.positions(); ++position, ++column) {
        float* const values = output.slot(channel, position);
        drop_line(mask, first_row * mask.width + column, mask.width, values,
                  slopes != nullptr ? slopes + (values - output.data) : nullptr);
      }
    }
  }

  const StepContext& context_;
  Index tile_;
  Index local_tile_;
};

}  // namespace

void run_maps_here(const StepContext& context, const Operation& operation, Range tiles) {
  for (Index tile = 0; tile < tiles.count; ++tile)
    std::visit(MapTask(context, tiles.first + tile, tile), operation);
}

}  // namespace sprintnn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sprintnn::cpu {

HWY_EXPORT(run_maps_here);

void run_maps(const StepContext& context, const Operation& operation, Range tiles) {
  HWY_DYNAMIC_DISPATCH(run_maps_here)(context, operation, tiles);
}

}  // namespace sprintnn::cpu
#endif
