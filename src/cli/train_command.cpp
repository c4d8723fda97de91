#include <nlohmann/json.hpp>

#include "cli/training.hpp"

namespace sprintnn::cli {
namespace {

void run(TrainArguments& arguments) {
  const Dataset data = load_training_data(arguments);
  std::optional<ProgressDisplay> display;
  const TrainResult result = train(data, options_with_progress(arguments, display));
  if (display) display->show_winner(result.setting);
  display.reset();
  if (!is_first_rank()) return;
  save_training(result, arguments);
  if (arguments.style.json) {
    print_json(training_as_json(result));
  } else {
    print_training(result, arguments);
  }
}

}  // namespace

Command train_command() {
  const auto arguments = std::make_shared<TrainArguments>();
  Command command{.name = "train",
                  .summary = "Train a model on a table or on images",
                  .examples =
                      "  sprintnn train houses.csv --target price -o model.safetensors --report report.html\n"
                      "  sprintnn train images.idx.gz --labels labels.idx.gz --hidden 256,256 --epochs 10 -o "
                      "model.safetensors",
                  .run = [arguments] { run(*arguments); }};
  add_training_flags(command, *arguments);
  return command;
}

}  // namespace sprintnn::cli
