#include "backend/cuda/packed_weights.hpp"

#include <utility>

#include "graph/names.hpp"

namespace sprintnn::cuda {

PackedLayout::PackedLayout(const Network& network, bool backward) {
  for (int layer = 0; layer < network.depth(); ++layer) {
    const LayerShape shape = network.shape(layer);
    const Index inputs = tiles_in(shape.inputs);
    const Index outputs = tiles_in(shape.outputs);
    layers.push_back({shape.inputs, shape.outputs, shape.weights, tiles, -1});
    tiles += outputs * (inputs + 1);
    if (backward && (layer > 0 || !network.embeddings.empty()))
      layers.back().backward_tiles = std::exchange(tiles, tiles + outputs * inputs);
  }
}

std::string pack_kernel(Precision precision) {
  return "pack_weights<" + formula_name(name_of(precision)) + ">";
}

PackedWeights::PackedWeights(const Workspace& workspace, PackedLayout layout, const Module& module)
    : workspace_(workspace),
      layout_(std::move(layout)),
      kernel_(module[pack_kernel(workspace.precision)]),
      memory_(workspace.gpu, layout_.tiles * operand_bytes(workspace.precision)) {}

void PackedWeights::load() const {
  for (const LayerLayout& layer : layout_.layers) {
    const Grid grid{.blocks = Index{tiles_in(layer.outputs)} * (tiles_in(layer.inputs) + 1),
                    .threads = kLanes};
    workspace_.gpu.launch(kernel_, grid, layer, workspace_.state.weights, tiles());
  }
}

}  // namespace sprintnn::cuda
