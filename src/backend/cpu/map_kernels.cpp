// The kernels on feature maps, one tile of rows at a time; step/operations.hpp says what each computes.
#include <stdexcept>

#include "backend/cpu/elementwise.hpp"
#include "backend/cpu/tile_kernels.hpp"
#include "step/picture_shift.hpp"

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
          .apply(context_.plan->graph.shapes.picture,
                 [&](unsigned to, unsigned from) { output.element(row, to) = input.element(row, from); });
    }
  }

  void operator()(const op::Relayout& relayout) const {
    const bool to_maps = context_.holds_maps(relayout.output);
    const MapView view = maps(to_maps ? relayout.output : relayout.input);
    const TileView tiles = rows(to_maps ? relayout.input : relayout.output);
    // Columns past the last are read as zeros, or written to nowhere.
    HWY_ALIGN std::array<float, kTile> spare{};
    const Index stride = channel_stride(view.shape);
    const Index gap = stride - view.shape.positions() * kTile;
    float* next = view.data;
    float* channel_end = next + stride - gap;
    Index left = view.shape.size();
    for (Index panel = 0; panel < tiles_in(view.shape.size()); ++panel) {
      std::array<float*, kTile> slots;
      for (float*& slot : slots) {
        if (next == channel_end) std::tie(next, channel_end) = std::pair(next + gap, channel_end + stride);
        slot = left-- > 0 ? std::exchange(next, next + kTile) : spare.data();
      }
      float* const tile = tiles.tile(0, panel);
      const auto in_tile = [&](Index line) { return tile + line * kTile; };
      const auto in_maps = [&](Index line) { return slots[line]; };
      to_maps ? transpose(in_tile, in_maps) : transpose(in_maps, in_tile);
    }
    if (to_maps) multiply(view, relayout.slope);
  }

  void operator()(const op::Pad& pad) const {
    const Window& window = context_.layers[pad.layer].shape.window;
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
    const LayerShape& layer = context_.layers[slide.layer].shape;
    const MapView output = maps(slide.output);
    if (layer.has_weights()) {
      convolve(context_.layers[slide.layer], maps(slide.input), output);
    } else {
      pool(layer, maps(slide.input), output);
    }
    if (slide.activation == Activation::identity && slide.dropout == 0 && slide.slope == kNoTensor) return;
    activate({slide.layer, slide.activation, slide.dropout, slide.output, slide.output, slide.slope});
  }

  void operator()(const op::Activate& operation) const {
    activate(operation);
    clear_padding_rows(operation.output);
    if (operation.slope != kNoTensor) clear_padding_rows(operation.slope);
  }

  void operator()(const op::Combine& combine) const {
    const MapView result = maps(combine.result);
    binary_routine(combine.function)(maps(combine.left).data, maps(combine.right).data, result.data,
                                     result.floats());
    if (combine.function == BinaryFunction::divide) clear_padding_rows(combine.result);
  }

  void operator()(const op::SlideWindowBackward& backward) const {
    const LayerShape& layer = context_.layers[backward.layer].shape;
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
    throw std::logic_error("the CPU has no such kernel on rows or maps");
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

  void activate(const op::Activate& operation) const {
    const MapView output = maps(operation.output);
    const bool stored = operation.slope != kNoTensor && !context_.plan->is_recomputed(operation.slope);
    float* const slopes = stored ? maps(operation.slope).data : nullptr;
    const UnaryRoutine function(operation.activation);
    function(maps(operation.input).data, output.data, slopes, output.floats());
    if (operation.dropout > 0) drop(operation, output, slopes);
  }

  /// A convolution's gradient sums whole slots, so no NaN may be left in the lanes past the batch's end.
  void clear_padding_rows(TensorId id) const {
    const MapView view = maps(id);
    const Index real = context_.rows - tile_ * kTile;
    for (Index i = 0; real < kTile && i < view.floats(); i += kTileArea)
      clear_padding(view.data + i, static_cast<int>(real));
  }

  void drop(const op::Activate& operation, const MapView& output, float* slopes) const {
    const DropoutMask mask(context_.step.dropout_key, operation.stream, output.shape.size(),
                           operation.dropout);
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
