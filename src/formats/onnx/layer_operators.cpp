// The operators that become dense, convolution and pooling layers.
#include <algorithm>

#include "core/text.hpp"
#include "formats/onnx/node.hpp"
#include "formats/onnx/stages.hpp"

namespace sprintnn::onnx {
namespace {

/// Goes into the layer that `flow` comes from.
Value with_bias(const Value& flow, const Value& bias) { return absorbed(affine(flow, scalar(1), bias)); }

/// The last axis of `flow` times `matrix`, which is [inputs, outputs] unless it is `transposed`.
Value times_matrix(const Value& flow, const Value& matrix, bool transposed, double factor) {
  const Index inputs = flow.dims[flow.inner_axis(-1)];
  if (matrix.rank() < 1 || matrix.rank() > 2 || matrix.dims[transposed ? 1 : 0] != inputs)
    refuse("it cannot multiply {} by weights of {}", flow.shape_text(), matrix.shape_text());
  const Index outputs = matrix.size() / inputs;
  Dims dims = flow.dims;
  dims.back() = outputs;
  if (matrix.rank() == 1) dims.pop_back();
  return linear(flow, dims, [&](const Connect& connect) {
    for (Index unit = 0; unit < flow.size() / inputs * outputs; ++unit) {
      const Index column = unit % outputs;
      for (Index i = 0; i < inputs; ++i) {
        connect(unit, unit / outputs * inputs + i,
                factor * matrix.numbers[transposed ? column * inputs + i : i * outputs + column]);
      }
    }
  });
}

Value import_gemm(Node& node) {
  if (node.integer("transA", 0) != 0) refuse("it transposes the data, whose first axis must hold the rows");
  if (node.flow(0).rank() != 2 || node.constant(1).rank() != 2) refuse("its inputs must be matrices");
  const Value product =
      times_matrix(node.flow(0), node.constant(1), node.integer("transB", 0) != 0, node.number("alpha", 1));
  const double beta = node.number("beta", 1);
  return node.has_input(2) ? with_bias(product, affine(node.constant(2), beta)) : product;
}

struct WindowAttributes {
  Dims kernel;
  Dims strides;
  Dims dilations;
  Dims pads;
  std::string auto_pad;
  bool pools;

  WindowAttributes(Node& node, std::size_t axes, Dims sizes, bool for_pooling)
      : kernel(std::move(sizes)),
        strides(node.integers("strides", Dims(axes, 1))),
        dilations(node.integers("dilations", Dims(axes, 1))),
        pads(node.integers("pads", Dims(2 * axes, 0))),
        auto_pad(node.text("auto_pad", "NOTSET")),
        pools(for_pooling) {
    if (kernel.size() != axes || strides.size() != axes || dilations.size() != axes ||
        pads.size() != 2 * axes)
      refuse("its kernel, strides, dilations and pads do not fit its input's {} axes", axes);
    if (!is_one_of(auto_pad, {"", "notset", "valid", "same_upper", "same_lower"}))
      refuse("its auto_pad, {}, is unknown", in_quotes(auto_pad));
    if (is_unpadded() && pads != Dims(2 * axes, 0)) refuse("it has pads, although its auto_pad is VALID");
  }

  [[nodiscard]] bool is_unpadded() const { return is_one_of(auto_pad, {"valid"}); }

  [[nodiscard]] Slide slide(std::size_t axis, int extent) const {
    const auto bounded = [](Index number, Index least) {
      constexpr Index kLongest = 4096;
      if (number < least || number > kLongest)
        refuse("a size, stride, dilation or pad of {} is not from {} to {}", number, least, kLongest);
      return static_cast<int>(number);
    };
    Slide slide{bounded(kernel[axis], 1), bounded(strides[axis], 1), bounded(dilations[axis], 1),
                bounded(pads[axis], 0), bounded(pads[kernel.size() + axis], 0)};
    if (!is_one_of(auto_pad, {"same_upper", "same_lower"})) return slide;
    const bool upper = is_one_of(auto_pad, {"same_upper"});
    const int needed = (ceil_div(extent, slide.stride) - 1) * slide.stride + slide.span() - extent;
    // Where values are left over, the standard's formula gives a negative padding. Some runtimes then start
    // at the first value, and ONNX Runtime skips this many.
    if (const int skipped = -(needed + (upper ? 0 : 1) + (pools ? 0 : 1)) / 2; skipped > 0)
      refuse("runtimes disagree on auto_pad where the stride is so far over the kernel; give pads instead");
    const int total = std::max(needed, 0);
    slide.pad_before = upper ? total / 2 : total - total / 2;
    slide.pad_after = total - slide.pad_before;
    return slide;
  }

  [[nodiscard]] Window window(const MapShape& maps) const {
    if (kernel.size() == 1) return {.x = slide(0, maps.width)};
    return {slide(0, maps.height), slide(1, maps.width)};
  }
};

Value import_conv(Node& node) {
  const Value& flow = node.flow(0);
  const Value& weights = node.constant(1);
  const MapShape maps = maps_of(flow);
  const Index groups = node.integer("group", 1);
  if (weights.rank() != flow.rank() || groups < 1 || maps.channels % groups != 0 ||
      weights.dims[1] != maps.channels / groups || weights.dims[0] % groups != 0)
    refuse("its weights of {} do not fit {}", weights.shape_text(), flow.shape_text());
  const Dims kernel(weights.dims.begin() + 2, weights.dims.end());
  if (node.integers("kernel_shape", kernel) != kernel) refuse("its kernel_shape is not that of its weights");
  const Window window = WindowAttributes(node, kernel.size(), kernel, false).window(maps);
  const Value result = convolved(flow, window, weights.numbers, weights.dims[0], groups);
  return node.has_input(2) ? with_bias(result, along_channels(result, node.constant(2).numbers)) : result;
}

/// Pads for one more window, if values are left over and it would start among them or before.
void round_outputs_up(Slide& slide, int extent) {
  const int next = slide.outputs(extent) * slide.stride;
  const int left_over = slide.padded(extent) - (next - slide.stride + slide.span());
  if (left_over > 0 && next < slide.pad_before + extent) slide.pad_after += slide.stride - left_over;
}

template <bool kMaximum>
Value import_pool(Node& node) {
  const Value& flow = node.flow(0);
  const MapShape maps = maps_of(flow);
  const WindowAttributes attributes(node, flow.rank() - 2, node.integers("kernel_shape"), true);
  Window window = attributes.window(maps);
  window.counts_padding = node.integer("count_include_pad", 0) != 0 && window.padded(maps) != maps;
  if (node.integer("ceil_mode", 0) != 0) {
    const Window plain = window;
    round_outputs_up(window.y, maps.height);
    round_outputs_up(window.x, maps.width);
    if (window.counts_padding && window != plain) refuse("ceil_mode with counted padding is not supported");
    // The standard's text adds no window, and ONNX Runtime does.
    if (attributes.is_unpadded() && window != plain)
      refuse("runtimes disagree on ceil_mode where auto_pad is VALID; leave one of the two out");
  }
  return pooled(flow, {kMaximum, window});
}

template <bool kMaximum>
Value import_global_pool(Node& node) {
  const MapShape maps = maps_of(node.flow(0));
  return pooled(node.flow(0), {kMaximum, {{maps.height}, {maps.width}}});
}

}  // namespace

Operators layer_operators() {
  return {{"AveragePool", import_pool<false>},
          {"Conv", import_conv},
          {"Gemm", import_gemm},
          {"GlobalAveragePool", import_global_pool<false>},
          {"GlobalMaxPool", import_global_pool<true>},
          {"MatMul", [](Node& node) { return times_matrix(node.flow(0), node.constant(1), false, 1); }},
          {"MaxPool", import_pool<true>}};
}

}  // namespace sprintnn::onnx
