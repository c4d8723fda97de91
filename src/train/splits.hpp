#pragma once

#include <vector>

#include "train/member.hpp"

namespace sprintnn {

/// One for each member. Several members each hold out a fold of their own, unless the options ask for one
/// share of the rows, or for the last ones.
std::vector<RowSplit> split_rows(const TrainOptions& options, int members, Index rows);

}  // namespace sprintnn
