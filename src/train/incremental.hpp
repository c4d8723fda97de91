// Training on rows that come a few at a time, behind Python's `partial_fit`.
#pragma once

#include "sprintnn/model.hpp"
#include "train/learner.hpp"

namespace sprintnn {

struct IncrementResult {
  Model model;
  OptimizerMemory memory;
  double loss = 0;
};

/// Gives each target that was constant so far a scale from these rows, if it varies in them.
void scale_new_targets(TargetEncoding& targets, const Table& table);

/// Networks with their first weights, and the encodings that `data` suggests. Since more rows will come, a
/// number that is constant so far keeps its input, and there are no bins unless they are asked for.
Model untrained_model(const Dataset& data, TrainOptions options);

/// One pass over `data` by each member, at a constant rate. The model decides the networks and encodings, and
/// `options` the rest. A number that was constant until now gets its scale from these rows.
/// `follows_training` says that the passes continue a finished `train`, whose weights full steps would shake
/// out of their optimum. The rate is multiplied by `rate_share`, with which the caller may follow a schedule.
IncrementResult train_further(const Model& model, OptimizerMemory memory, bool follows_training,
                              const Dataset& data, const TrainOptions& options, double rate_share = 1);

}  // namespace sprintnn
