// The arrays that training on a table would gather on a GPU, for the analysis of divergence.
#pragma once

#include <string>
#include <vector>

#include "backend/cuda/feed/gather_sites.hpp"
#include "divergence/grid_mapping.hpp"
#include "sprintnn/dataset.hpp"
#include "sprintnn/options.hpp"

namespace sprintnn {

struct TrainingGather {
  Network network;
  bool classifies = false;
  /// Their draws are the first epoch's whole batches, or as many as take about a million requests.
  std::vector<divergence::GatherSite> sites;
  divergence::Usage usage;
  /// For each embedding, as `embedded_column` names it.
  std::vector<std::string> columns = {};
  /// Of the first batch, if the network starts with a hash grid.
  divergence::PointSample points = {};
};

/// Of the first network that `train` would fit.
TrainingGather training_gather(const Dataset& data, const TrainOptions& options);

}  // namespace sprintnn
