#include "backend/cuda/paths/step_size.hpp"

#include <algorithm>

namespace sprintnn::cuda {

StepSize::StepSize(const KernelGraph& graph, const DeviceFacts& device)
    : training(std::ranges::any_of(graph.kernels, is_one_of<op::LossGradient>)),
      bf16(device.precision == Precision::bf16),
      multiprocessors(device.gpu.multiprocessors),
      layers(graph.shapes.depth()),
      rows(static_cast<double>(tiles_in(graph.batch()))),
      activations(tiles_in(graph.shapes.inputs)) {
  for (const LayerShape& layer : graph.shapes.layers) {
    if (!layer.is_dense()) continue;
    weights += static_cast<double>(tiles_in(layer.inputs)) * tiles_in(layer.outputs);
    activations += tiles_in(layer.outputs);
  }
}

double StepSize::work(const UnfusedCosts& costs) const {
  return (costs.weight * weights + rows * (costs.activation * activations + costs.product * weights)) /
         multiprocessors;
}

}  // namespace sprintnn::cuda
