// What the paths' cost models are functions of. Their coefficients are least-squares fits to `sprintnn bench
// schedules` on an H100, over the shapes in docs/performance.md, weighted toward the paths that were nearly
// best. Most estimates are within 30%.
#pragma once

#include <array>

#include "backend/cuda/paths/path.hpp"

namespace sprintnn::cuda {

/// A path's coefficients for training in bf16 and in fp32, and then for prediction in both.
template <class Costs>
using CostsByJob = std::array<Costs, 4>;

/// Of a path that launches each kernel apart. All but the first are for each tile that a multiprocessor
/// handles.
struct UnfusedCosts {
  double layer;
  double weight;
  double activation;
  double product;
};

struct StepSize {
  StepSize(const KernelGraph& graph, const DeviceFacts& device);

  template <class Costs>
  [[nodiscard]] const Costs& pick(const CostsByJob<Costs>& costs) const {
    return costs.at((training ? 0 : 2) + (bf16 ? 0 : 1));
  }

  /// The microseconds of each multiprocessor's share of the tiles, without the launches.
  [[nodiscard]] double work(const UnfusedCosts& costs) const;

  bool training;
  bool bf16;
  double multiprocessors;
  double layers;
  // The rest are counted in tiles, and in the dense layers alone.
  double rows;
  double weights = 0;
  double activations;  ///< Of one tile of rows.
};

}  // namespace sprintnn::cuda
