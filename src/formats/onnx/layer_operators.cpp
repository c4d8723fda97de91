// The operators that become dense, convolution and pooling layers.
#include <algorithm>

#include "core/text.hpp"
#include "formats/onnx/node.hpp"
#include "formats/onnx/stages.hpp"

namespace sprintnn::onnx {
namespace {

/// Goes into the layer that `flow` comes from.
Value with_bias(const Value& flow, const Value& bias) { return settled(affine(flow, scalar(1), bias)); }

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

  WindowAttributes(Node& node, std::size_t axes, Dims sizes)
      : kernel(std::move(sizes)),
        strides(node.integers("strides", Dims(axes, 1))),
        dilations(node.integers("dilations", Dims(axes, 1))),
        pads(node.integers("pads", Dims(2 * axes, 0))),
        auto_pad(node.text("auto_pad", "NOTSET")) {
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
    const int total =
        std::max((ceil_div(extent, slide.stride) - 1) * slide.stride + slide.span() - extent, 0);
    slide.pad_before = is_one_of(auto_pad, {"same_upper"}) ? total / 2 : total - total / 2;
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
  const Window window = WindowAttributes(node, kernel.size(), kernel).window(maps);
  const Value result = convolved(flow, window, weights.numbers, weights.dims[0], groups);
  return node.has_input(2) ? with_bias(result, along_channels(result, node.constant(2).numbers)) : result;
}

/// Pads for one more window, if values are left over and it would start among them or before.
void round_outputs_up(Slide& slide, int extent) {
  const int next = slide.outputs(extent) * slide.stride;
  const int left_over = slide.padded(extent) - (next - slide.stride + slide.span());
  if (left_over > 0 && next < slide.pad_before + extent) slide.pad_after += slide.stride - left_over;
}

template <LayerKind kKind>
Value import_pool(Node& node) {
  const Value& flow = node.flow(0);
  const MapShape maps = maps_of(flow);
  const WindowAttributes attributes(node, flow.rank() - 2, node.integers("kernel_shape"));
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
  return pooled(flow, kKind, window);
}

Value pooled_whole(const Value& flow, LayerKind kind) {
  const MapShape maps = maps_of(flow);
  return pooled(flow, kind, {{maps.height}, {maps.width}});
}

Value import_reduce_mean(Node& node) {
  const Value& flow = node.flow(0);
  const Dims axes = node.integers("axes", 1);
  const bool keeps = node.integer("keepdims", 1) != 0;
  if (node.integer("noop_with_empty_axes", 0) != 0 && axes.empty()) return flow;
  std::vector<bool> reduced(flow.rank());
  for (const Index axis : axes.empty() ? Dims{0} : axes) reduced[flow.inner_axis(axis)] = true;
  Dims kept = flow.dims;
  Dims dims;
  for (int axis = 0; axis < flow.rank(); ++axis) {
    if (reduced[axis]) kept[axis] = 1;
    if (keeps || !reduced[axis]) dims.push_back(kept[axis]);
  }
  const Index outputs = count_values(dims);
  if (!reduced[1] && outputs == flow.dims[1] && can_slide_over(flow)) {
    Value means = pooled_whole(flow, LayerKind::average_pool);
    means.dims = dims;
    return means;
  }
  const Dims places = steps(outputs, 1);
  const Value output_of = broadcast({kept, {places.begin(), places.end()}}, flow.dims);
  const double weight = static_cast<double>(outputs) / static_cast<double>(flow.size());
  return linear(flow, dims, [&](const Connect& connect) {
    for (Index i = 0; i < flow.size(); ++i) connect(to_integer(output_of.numbers[i]), i, weight);
  });
}

Value import_layer_normalization(Node& node) {
  const Value& flow = node.flow(0);
  if (flow.stride(flow.inner_axis(node.integer("axis", -1)) - 1) != flow.size())
    refuse("it normalises parts of a row apart, and only the whole row is supported");
  return affine(normalized(flow, node.number("epsilon", 1e-5F)), node.constant(1),
                node.has_input(2) ? node.constant(2) : scalar(0));
}

/// What `simplify` makes of a layer normalisation that is spelt out.
Value import_spelt_normalization(Node& node) {
  const Value& flow = node.flow(0);
  const Dims axes = node.integers("axes");
  Dims others = flow.dims;
  for (const Index axis : axes.empty() ? Dims{0} : axes) others[flow.inner_axis(axis)] = 1;
  if (count_values(others) != 1 || node.integer("keepdims", 1) != 1 || node.number("power", 1, 2) != 2)
    refuse("only a normalisation of the whole row by its variance is supported");
  return normalized(flow, node.number("epsilon", 2, 0));
}

}  // namespace

Operators layer_operators() {
  return {
      {"AveragePool", import_pool<LayerKind::average_pool>},
      {"Conv", import_conv},
      {"Gemm", import_gemm},
      {"GlobalAveragePool", [](Node& node) { return pooled_whole(node.flow(0), LayerKind::average_pool); }},
      {"GlobalMaxPool", [](Node& node) { return pooled_whole(node.flow(0), LayerKind::max_pool); }},
      {"LayerNormalization", import_layer_normalization},
      {"MatMul", [](Node& node) { return times_matrix(node.flow(0), node.constant(1), false, 1); }},
      {"MaxPool", import_pool<LayerKind::max_pool>},
      {"ReduceMean", import_reduce_mean},
      {"sprintnn.Normalize", import_spelt_normalization}};
}

}  // namespace sprintnn::onnx
