// Training on rows that come a few at a time, behind Python's `partial_fit`.
#pragma once

#include <vector>

#include "core/arithmetic.hpp"
#include "sprintnn/model.hpp"

namespace sprintnn {

/// What the optimiser carries from one pass to the next.
struct OptimizerMemory {
  Index steps = 0;
  /// Each member's first moments and then its second; empty before the first pass.
  std::vector<float> moments = {};
  /// Whether the passes continue a finished `train`, whose weights full steps would shake out of their
  /// optimum.
  bool follows_training = false;
};

struct IncrementResult {
  Model model;
  OptimizerMemory memory;
  double loss = 0;
};

/// Networks with their first weights, and the encodings that `data` suggests. Since more rows will come, a
/// number that is constant so far keeps its input, and there are no bins unless they are asked for.
Model untrained_model(const Dataset& data, TrainOptions options);

/// One pass over `data` by each member, at a constant rate. The model decides the networks and encodings, and
/// `options` the rest. A number that was constant until now gets its scale from these rows.
IncrementResult train_further(const Model& model, OptimizerMemory memory, const Dataset& data,
                              const TrainOptions& options);

}  // namespace sprintnn
