#pragma once

#include <span>
#include <string>

#include "train/importance.hpp"

namespace sprintnn {

/// A self-contained page: learning curves, a confusion matrix or residuals, and the features' importance.
std::string training_report(const TrainingData& data, std::span<const TrainedMember> members,
                            const ScoredRows& held_out, int threads);

}  // namespace sprintnn
