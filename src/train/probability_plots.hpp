// The report's sections on a classifier's probabilities.
#pragma once

#include <string>

#include "model/metrics.hpp"
#include "train/training_data.hpp"

namespace sprintnn {

/// For two classes, both of which the rows have.
std::string roc_plot(const TrainingData& data, const ScoredRows& scored);

/// Of the second of two classes, or else of each row's likeliest class.
std::string calibration_plot(const TrainingData& data, const ScoredRows& scored);

}  // namespace sprintnn
