// The arrays that training on a table would gather on a GPU, for the analysis of divergence.
#pragma once

#include <vector>

#include "divergence/mapping.hpp"
#include "sprintnn/dataset.hpp"
#include "sprintnn/options.hpp"

namespace sprintnn {

struct TrainingGather {
  /// Their draws are the first epoch's whole batches, or as many as take about a million requests.
  std::vector<divergence::GatherSite> sites;
  divergence::Usage usage;
};

TrainingGather training_gather(const Dataset& data, const TrainOptions& options);

}  // namespace sprintnn
