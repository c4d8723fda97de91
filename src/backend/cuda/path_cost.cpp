// The coefficients are least-squares fits to `sprintnn bench schedules` on an H100, over the shapes in
// docs/performance.md, weighted toward the paths that were nearly best. Most estimates are within 30%.
#include "backend/cuda/path_cost.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "backend/cuda/paths/conv/covers.hpp"
#include "backend/cuda/paths/resident/layout.hpp"

namespace sprintnn::cuda {
namespace {

/// Training in bf16 and in fp32, then prediction in both.
template <class T>
using ByVariant = std::array<T, 4>;

struct ResidentCosts {
  double step;
  double layer;         ///< For each tile of rows that a team takes.
  double weight;        ///< For each tile of weights that a block streams.
  double gradient_row;  ///< For each tile of rows that an owner sums.
  double gradient_product;
};
constexpr ByVariant<ResidentCosts> kResident{{{3.0, 0.32, 0.026, 0.038, 0.0092},
                                              {4.4, 0.37, 0.105, 0.15, 0.021},
                                              {3.6, 0.27, 0.016, 0, 0},
                                              {3.8, 0.45, 0.055, 0, 0}}};

/// All but the first are for each tile that one multiprocessor handles.
struct UnfusedCosts {
  double layer;
  double weight;
  double activation;
  double product;
};
constexpr ByVariant<UnfusedCosts> kGraph{{{7.5, 0.64, 0.23, 0.0079},
                                          {9.4, 1.1, 0.21, 0.083},
                                          {4.0, 0.22, 0.077, 0.0014},
                                          {4.9, 0.64, 0.080, 0.026}}};
constexpr ByVariant<UnfusedCosts> kLibrary{
    {{36, 0, 0.24, 0.0036}, {39, 3.3, 0.65, 0.052}, {9.4, 0, 0.048, 0.0014}, {13, 0, 0.12, 0.022}}};

double work(const UnfusedCosts& costs, double rows, double weights, double activations) {
  return costs.weight * weights + rows * (costs.activation * activations + costs.product * weights);
}

}  // namespace

PathCosts::PathCosts(const Network& network, bool training, Index batch, Precision precision,
                     const GpuProperties& gpu)
    : training_(training),
      variant_((training ? 0 : 2) + (precision == Precision::bf16 ? 0 : 1)),
      multiprocessors_(gpu.multiprocessors),
      layers_(network.depth()),
      packs_in_tile_(conv::packs_in_tile(precision)),
      rows_(static_cast<double>(tiles_in(batch))),
      activations_(tiles_in(network.inputs)) {
  double inputs = activations_;
  for (int index = 0; index < network.depth(); ++index) {
    const Layer& layer = network.layers[index];
    if (!layer.is_dense()) {
      inputs = static_cast<double>(tiles_in(network.shape(index).gives.size()));
      continue;
    }
    weights_ += inputs * tiles_in(layer.units);
    inputs = tiles_in(layer.units);
    activations_ += inputs;
  }
  team_ = team_size(resident::machine_for(gpu, precision), tiles_in(batch),
                    tiles_in(network.layers.front().units));
}

double PathCosts::resident() const {
  const ResidentCosts& costs = kResident.at(variant_);
  return costs.step +
         std::ceil(rows_ / multiprocessors_) * (costs.layer * layers_ + costs.weight * weights_ / team_) +
         rows_ * (costs.gradient_row + costs.gradient_product * weights_ / multiprocessors_);
}

double PathCosts::streaming(const streaming::Layout& layout) const {
  const double tiles = rows_ * activations_ / multiprocessors_;
  if (layout.precision == Precision::fp32) {
    const double turns = std::ceil(rows_ * kTile / layout.rows() / multiprocessors_);
    return training_ ? 18 + turns * (3 + 0.68 * weights_) : 6 + turns * (3 + 0.18 * weights_);
  }
  if (!training_) return 3.4 + 0.021 * weights_ + 0.0115 * tiles;
  // Each block's part of the gradient must be stored and added, and a block takes at least one turn of each
  // pass.
  const double occupied = std::min(1.0, rows_ * kTile / layout.rows() / layout.blocks / multiprocessors_);
  return 8 + 12 * occupied + 0.024 * layout.passes * tiles / (layout.passes > 1 ? occupied : 1);
}

double PathCosts::tiled(Schedule schedule) const {
  const UnfusedCosts& costs = kGraph.at(variant_);
  const double graph = costs.layer * layers_ + work(costs, rows_, weights_, activations_) / multiprocessors_;
  // A chain gives a block to each pack of pictures, so a small batch leaves most of the GPU idle. The work
  // on the maps is the same under every schedule, and is not modelled.
  const double packs = rows_ * packs_in_tile_;
  if (schedule == Schedule::fused) return (5 * packs > multiprocessors_ ? 0.9 : 1.15) * graph;
  if (schedule == Schedule::graph) return graph;
  return schedule == Schedule::tiles ? 1.05 * graph + 4 : graph + (training_ ? 11 : 2.5) * layers_;
}

/// The host's launches and the device's work overlap.
double PathCosts::library() const {
  const UnfusedCosts& costs = kLibrary.at(variant_);
  return std::hypot(costs.layer * layers_, work(costs, rows_, weights_, activations_) / multiprocessors_);
}

}  // namespace sprintnn::cuda
