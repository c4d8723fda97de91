// The settings that fill in what a user's options leave unset. docs/tables.md gives the reasons.
#pragma once

#include <vector>

#include "train/training_data.hpp"

namespace sprintnn {

int usual_members(const TrainingData& data);

/// For members that each learn from `rows` rows. A table gets two settings to choose between, the likelier
/// first, unless the options leave no difference between them; anything else gets one.
std::vector<TrainOptions> usual_settings(const TrainOptions& options, const TrainingData& data, Index rows);

/// The `trial`th random draw of a search, which depends on the seed alone.
TrainOptions random_settings(const TrainOptions& options, const TrainingData& data, Index rows, int trial);

}  // namespace sprintnn
