// A path's time is modelled as a weighted sum of a few counts of its work. The weights are in
// cost_weights.inl.
#pragma once

#include "backend/cuda/paths/path.hpp"

namespace sprintnn::cuda {

struct StepSize {
  StepSize(const KernelGraph& graph, const DeviceFacts& device);

  /// The terms of a path that launches each kernel apart.
  [[nodiscard]] CostTerms unfused_terms() const;

  /// The offer of a path whose work on this step has these terms.
  [[nodiscard]] Offer offer(PathKind path, Schedule schedule, const CostTerms& terms) const;

  bool training;
  Precision precision;
  bool hopper;
  double multiprocessors;
  double layers;
  // The rest are counted in tiles, and in the dense layers alone.
  double rows;
  double weights = 0;
  double activations;  ///< Of one tile of rows.
};

}  // namespace sprintnn::cuda
