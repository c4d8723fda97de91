#pragma once

#include "data/table.hpp"
#include "graph/optimizer_schedule.hpp"
#include "graph/step_graph.hpp"

namespace sprintnn {

/// `TrainOptions` with every default filled in for one table.
struct Settings {
  Task task = Task::classify;
  Training training;
  OptimizerSchedule schedule;
  int epochs = 0;
  Index training_rows = 0;
  Index validation_rows = 0;
};

/// Throws `OptionError` for an option that is wrong whatever the data.
void check_options(const TrainOptions& options);

Network network_for(const TrainOptions& options, const Table& table, int outputs);

Settings settle(const TrainOptions& options, const Table& table);

}  // namespace sprintnn
