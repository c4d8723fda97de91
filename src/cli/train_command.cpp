#include <nlohmann/json.hpp>

#include "cli/training.hpp"

namespace sprintnn::cli {
namespace {

void run(TrainArguments& arguments) {
  const Dataset data = load_training_data(arguments);
  std::optional<ProgressDisplay> display;
  const TrainOptions options = options_with_progress(arguments, display);
  const TrainResult result =
      arguments.start ? fine_tune(*arguments.start, data, options) : train(data, options);
  display.reset();
  if (!is_first_rank()) return;
  save_training(result, arguments);
  if (arguments.style.json) {
    print_json(training_as_json(result, data, arguments));
  } else {
    print_training(result, data, arguments);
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
  command.under("The network", [&] {
    command.add(
        {option("--init", "MODEL", "Fine-tune this model, with its layers and encoding (default --lr: 0.001)",
                arguments->init)});
  });
  return command;
}

}  // namespace sprintnn::cli
