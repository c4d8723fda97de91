#pragma once

#include <span>
#include <string>

#include "train/importance.hpp"

namespace sprintnn {

/// A self-contained page: the scores beside the baseline's, learning curves, plots of the held-out rows, and
/// the features' importance.
std::string training_report(const TrainingData& data, std::span<const TrainedMember> members,
                            const ScoredRows& held_out, std::span<const double> importances);

}  // namespace sprintnn
