// What `train` and `search` share.
#pragma once

#include "cli/common.hpp"
#include "cli/progress_display.hpp"
#include "core/ranks.hpp"
#include "sprintnn/train.hpp"

namespace sprintnn::cli {

struct TrainArguments {
  std::filesystem::path data;
  std::filesystem::path output;
  std::filesystem::path report;
  std::filesystem::path valid;
  std::filesystem::path valid_labels;
  std::filesystem::path init;
  /// Read from `init` along with the data.
  std::optional<Model> start;
  LoadOptions load;
  TrainOptions train;
  OutputStyle style;
};

void add_training_flags(Command& command, TrainArguments& arguments);

/// Joins the other ranks, checks the options and the outputs, reads the data, and says what was understood.
/// It makes every rank but the first quiet.
Dataset load_training_data(TrainArguments& arguments);

/// The options, reporting to `display` unless the command is quiet.
TrainOptions options_with_progress(const TrainArguments& arguments, std::optional<ProgressDisplay>& display);

/// The model, and then the report if one was asked for.
void save_training(const TrainResult& result, const TrainArguments& arguments);

Json training_as_json(const TrainResult& result, const Dataset& data, const TrainArguments& arguments);
void print_training(const TrainResult& result, const Dataset& data, const TrainArguments& arguments);

/// The flags that give these settings to `train`.
std::string settings_as_flags(const TrainOptions& settings);

}  // namespace sprintnn::cli
