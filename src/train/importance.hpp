#pragma once

#include <span>
#include <vector>

#include "train/member.hpp"

namespace sprintnn {

struct TrainedMember {
  const MemberJob& job;
  const MemberResult& result;
};

/// For each feature, how much the log loss or the RMSE grows when its values are shuffled among the rows.
/// Each of the first few members is scored on rows that it held out, or on its own if it held out none.
/// Empty for pictures, and for so many features that it would take too long.
std::vector<double> permutation_importance(const TrainingData& data, std::span<const TrainedMember> members,
                                           int threads);

}  // namespace sprintnn
