#include "backend/cuda/paths/cost_model.hpp"

#include <algorithm>
#include <numeric>

namespace sprintnn::cuda {
namespace {

struct CostWeights {
  PathKind path;
  Precision precision;
  bool hopper;
  bool training;
  CostTerms microseconds;
};

constexpr std::array kCostWeights{
#define SPRINTNN_COSTS(path, precision, hopper, training, ...) \
  CostWeights{PathKind::path, Precision::precision, hopper, training, {__VA_ARGS__}},
#include "backend/cuda/paths/cost_weights.inl"
#undef SPRINTNN_COSTS
};

}  // namespace

StepSize::StepSize(const KernelGraph& graph, const DeviceFacts& device)
    : training(std::ranges::any_of(graph.kernels, is_one_of<op::Update, op::Apply>)),
      precision(device.precision),
      hopper(device.gpu.target.hopper),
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

CostTerms StepSize::unfused_terms() const {
  const double each = 1 / multiprocessors;
  return {1, layers, weights * each, rows * activations * each, rows * weights * each, 0};
}

Offer StepSize::offer(PathKind path, Schedule schedule, const CostTerms& terms) const {
  for (const CostWeights& own : kCostWeights) {
    if (own.path == path && own.precision == precision && own.hopper == hopper && own.training == training)
      return {path, schedule, std::inner_product(terms.begin(), terms.end(), own.microseconds.begin(), 0.0),
              terms};
  }
  fail<std::logic_error>("the cost model lacks the {} path in {}", name_of(path), name_of(precision));
}

}  // namespace sprintnn::cuda
