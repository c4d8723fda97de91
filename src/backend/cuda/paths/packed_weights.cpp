#include "backend/cuda/paths/packed_weights.hpp"

#include <algorithm>
#include <utility>

#include "backend/cuda/kernels/conv/arguments.hpp"
#include "core/names.hpp"

namespace sprintnn::cuda {

PackedLayout::PackedLayout(const KernelGraph& graph, Precision precision, bool transposes) {
  std::vector<bool> goes_back(graph.shapes.layers.size());
  for (const Kernel& kernel : graph.kernels) {
    if (const auto* dense = std::get_if<op::DenseBackward>(&kernel.operation)) goes_back[dense->layer] = true;
    if (const auto* slide = std::get_if<op::SlideWindowBackward>(&kernel.operation))
      goes_back[slide->layer] = true;
  }
  for (const LayerShape& shape : graph.shapes.layers) {
    LayerLayout own = layer_layout(shape);
    const auto take = [&](bool forward) {
      const Index count = own.taps > 0
                              ? ceil_div(filter_bytes(own, forward, precision), operand_bytes(precision))
                              : Index{tiles_in(shape.outputs)} * (tiles_in(shape.inputs) + (forward ? 1 : 0));
      return std::exchange(tiles, tiles + count);
    };
    own.forward_tiles = take(true);
    if (transposes && goes_back[layers.size()]) own.backward_tiles = take(false);
    layers.push_back(own);
  }
}

LayerLayout layer_layout(const LayerShape& shape) {
  return {.inputs = shape.inputs,
          .outputs = shape.outputs,
          .weights = shape.weights,
          .forward_tiles = 0,
          .backward_tiles = -1,
          .taps = shape.kind == LayerKind::convolution ? shape.window.taps() : 0,
          .weight_rule = shape.weight_rule,
          .bias_rule = shape.bias_rule};
}

Index filter_bytes(const LayerLayout& layer, bool forward, Precision precision) {
  const int channels = layer.inputs / layer.taps;
  const bool bf16 = precision == Precision::bf16;
  return forward ? conv::FilterLayout::forward(channels, layer.taps, layer.outputs).bytes_with_biases(bf16)
                 : conv::FilterLayout::backward(channels, layer.taps, layer.outputs).bytes(bf16);
}

std::string pack_filters_kernel(Precision precision) {
  return "conv::pack_filters<" + formula_name(name_of(precision)) + ">";
}

std::string pack_kernel(Precision precision) {
  return "pack_weights<" + formula_name(name_of(precision)) + ">";
}

PackedWeights::PackedWeights(const Workspace& workspace, PackedLayout layout, const Module& module)
    : workspace_(workspace),
      layout_(std::move(layout)),
      kernel_(module[pack_kernel(workspace.precision)]),
      memory_(workspace.gpu, layout_.tiles * operand_bytes(workspace.precision)) {
  if (std::ranges::any_of(layout_.layers, &LayerLayout::taps))
    filters_kernel_ = module[pack_filters_kernel(workspace.precision)];
}

void PackedWeights::load() const {
  const float* const weights = workspace_.state.weights;
  LayersToPack dense{};
  int count = 0;
  Grid grid{.blocks = 0, .threads = kLanes};
  for (const LayerLayout& layer : layout_.layers) {
    const Index blocks = Index{tiles_in(layer.outputs)} * (tiles_in(layer.inputs) + 1);
    if (layer.taps > 0) {
      workspace_.gpu.launch(filters_kernel_, {.blocks = blocks, .threads = kTileArea}, layer, weights,
                            tiles());
    } else if (blocks > 0) {
      dense.layers[count++] = layer;
      grid.blocks += blocks;
    }
    if (count == LayersToPack::kMost || (count > 0 && &layer == &layout_.layers.back())) {
      workspace_.gpu.launch(kernel_, grid, dense, weights, tiles());
      grid.blocks = count = 0;
    }
  }
}

}  // namespace sprintnn::cuda
