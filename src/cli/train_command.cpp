#include <fmt/format.h>

#include <future>
#include <nlohmann/json.hpp>

#include "cli/common.hpp"
#include "cli/progress_display.hpp"
#include "graph/names.hpp"
#include "sprintnn/train.hpp"
#include "train/settings.hpp"

namespace sprintnn::cli {
namespace {

/// From about this size, `auto` usually chooses the GPU, so it is worth starting one while the file is read.
constexpr std::uintmax_t kLargeFileBytes = 8U << 20U;

struct TrainArguments {
  std::filesystem::path data;
  std::filesystem::path output;
  LoadOptions load;
  TrainOptions train;
  OutputStyle style;
};

Dataset load_while_starting_device(const TrainArguments& arguments) {
  const std::string& device = arguments.train.execution.device;
  std::error_code error;
  const bool large = std::filesystem::file_size(arguments.data, error) >= kLargeFileBytes && !error;
  // If this fails, training reports it or takes the CPU, whichever was asked for.
  [[maybe_unused]] const auto starting =
      std::async(std::launch::async, start_device, device == "auto" && large ? "cuda" : device);
  return Dataset::load(arguments.data, arguments.load);
}

TrainResult train_with_progress(const Dataset& data, TrainOptions options) {
  ProgressDisplay display;
  options.on_progress = [&](const Progress& progress) { display.show(progress); };
  return train(data, options);
}

void print_result(const TrainResult& result, const TrainArguments& arguments) {
  if (arguments.style.json) {
    Json object{{"device", result.device},
                {"precision", name_of(result.precision)},
                {"schedule", name_of(result.schedule)},
                {"rows", result.rows},
                {"steps", result.steps},
                {"seconds", result.seconds},
                {"task", name_of(result.model.task())},
                {"epochs", result.epochs},
                {"best_epoch", result.best_epoch},
                {"loss", result.loss}};
    if (result.validation) add_metrics(object["validation"], *result.validation);
    print_json(object);
    return;
  }
  const std::size_t classes = result.model.classes().size();
  fmt::print("Trained to predict {} ({}) in {:.2f} s: {} steps on {} in {}.\n",
             fmt::join(result.model.targets(), ", "),
             classes > 0 ? fmt::format("{} classes", classes) : "regression", result.seconds, result.steps,
             result.device, name_of(result.precision));
  if (result.validation) {
    fmt::print("Kept epoch {} of {}: {} on {} held-out rows.\n", result.best_epoch, result.epochs,
               format_metrics(*result.validation), result.validation->rows);
  }
  fmt::print("Saved {}\n", arguments.output.string());
}

void run(const TrainArguments& arguments) {
  check_options(arguments.train);
  check_output(arguments.output, {arguments.data, arguments.load.labels});
  const Dataset data = load_while_starting_device(arguments);
  if (!arguments.style.quiet) {
    fmt::print(stderr, "Read {} rows of {} features from {}\n", data.rows(), data.features(),
               arguments.data.string());
  }
  const TrainResult result =
      arguments.style.quiet ? train(data, arguments.train) : train_with_progress(data, arguments.train);
  result.model.save(arguments.output);
  print_result(result, arguments);
}

template <class Enum>
Flag choice(std::string names, Enum& target) {
  return option(std::move(names), "NAME",
                fmt::format("{} (default: {})", fmt::join(kNames<Enum>, ", "), name_of(target)), target);
}

}  // namespace

Command train_command() {
  const auto arguments = std::make_shared<TrainArguments>();
  LoadOptions& load = arguments->load;
  TrainOptions& train = arguments->train;
  Command command{
      .name = "train",
      .summary = "Train a network on a table or on images",
      .examples =
          "  sprintnn train flowers.csv --target species -o model.safetensors\n"
          "  sprintnn train images.idx.gz --labels labels.idx.gz --hidden 256,256 --epochs 10 -o "
          "model.safetensors",
      .flags =
          {required(option("DATA", "FILE", "CSV, IDX or .npy, plain or gzip", arguments->data)),
           required(option("-o,--output", "MODEL", "Where to save the model", arguments->output)),
           option("--target", "COLUMN",
                  "A name, a number from 1, first or last (the default); several with commas", load.target),
           option("--labels", "FILE", "Take the targets from this file instead", load.labels),
           option("--weight", "COLUMN", "A column of per-row weights", load.weight),
           choice("--task", train.task),
           option("--hidden", "WIDTHS", "Hidden layers, or none (default: 256,256)", train.hidden),
           option("--network", "SPEC",
                  "Instead: digits, a JSON file, or such as conv:16:3,relu,maxpool:2,dense:64,relu",
                  train.network),
           option("--shift", "PIXELS",
                  "Move pictures at random by up to this much (default: 0; 1 for digits)", train.shift),
           choice("--activation", train.activation),
           toggle("--residual", "Add each hidden layer's input to its output, between equal widths",
                  train.residual),
           toggle("--layer-norm", "Normalise each hidden layer's output, row by row", train.layer_norm),
           option("--dropout", "SHARE", "Hidden units silenced in each step (default: 0)", train.dropout),
           choice("--loss", train.loss),
           option("--label-smoothing", "SHARE", "Probability spread over all classes (default: 0)",
                  train.label_smoothing),
           choice("--optimizer", train.optimizer),
           option("--lr", "RATE", "Peak learning rate (default: 0.003; 0.05 for sgd)", train.learning_rate),
           choice("--lr-schedule", train.rate_schedule),
           option("--momentum", "SHARE", "Also Adam's first decay rate (default: 0.9)", train.momentum),
           option("--weight-decay", "X", "Decay of weights, not biases (default: 0.01 for adamw, else 0)",
                  train.weight_decay),
           option("--epochs", "N", "Passes over the data (default: 20; more for small data)", train.epochs),
           option("--batch", "N", "Rows in each step (default: 256; fewer for small data)", train.batch),
           option("--validation", "SHARE",
                  "Rows held out to choose the best epoch (default: 0.1, up to 2000 rows)", train.validation),
           toggle("--no-shuffle", "Keep the rows in order, and hold out the last ones", train.shuffle, false),
           option("--seed", "N", "The same seed gives the same model (default: 0)", train.seed)},
      .run = [arguments] { run(*arguments); }};
  add_execution_flags(command, train.execution);
  add_style_flags(command, arguments->style);
  return command;
}

}  // namespace sprintnn::cli
