// The unlike recipes from which a table's default model is blended. docs/tables.md gives the reasons.
#pragma once

#include "train/recipes.hpp"

namespace sprintnn {

/// `automatic` becomes `thorough` if a GPU can train the table's networks in one launch. Every rank must call
/// this.
Effort effort_for(const TrainOptions& options, const TrainingData& data);

int portfolio_size(const TrainingData& data, Effort effort);

/// The first is the safest alone, and each beginning of the list covers the kinds of table. Past the list's
/// end, they are drawn at random from the seed.
Recipe portfolio_recipe(const TrainingData& data, const TrainOptions& options, Index rows, int number);

}  // namespace sprintnn
