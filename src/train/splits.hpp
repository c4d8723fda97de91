#pragma once

#include <vector>

#include "train/member.hpp"

namespace sprintnn {

/// One for each member. Several members each hold out a fold of their own, unless the options ask for one
/// share of the rows, or for the last ones.
std::vector<RowSplit> split_rows(const TrainOptions& options, int members, Index rows);

/// The engines take a split as a run of a permutation, so the rows are moved to where their split needs them.
struct SplitData {
  TrainingData data;
  std::vector<RowSplit> splits;
};

/// By the table's groups or times, by the caller's validation rows, or else as `split_rows` does.
SplitData split_data(TrainingData data, const TrainOptions& options, int members);

}  // namespace sprintnn
