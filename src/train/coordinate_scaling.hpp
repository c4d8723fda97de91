#pragma once

#include "train/training_data.hpp"

namespace sprintnn {

/// If `--network` starts with an encoding of coordinates, notes which, and scales a table of plain numbers so
/// that its rows fill the box that the encoding expects. Throws if a hash grid is given anything else.
void scale_coordinates(TrainingData& data, const TrainOptions& options);

}  // namespace sprintnn
