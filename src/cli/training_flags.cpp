// The flags of `train` and `search`, to options and back.
#include <fmt/ranges.h>

#include "cli/training.hpp"
#include "expr/functions.hpp"
#include "expr/loss_function.hpp"

namespace sprintnn::cli {
namespace {

template <class Enum>
Flag choice(std::string names, Enum& target) {
  return option(std::move(names), "NAME",
                fmt::format("{} (default: {})", fmt::join(kNames<Enum>, ", "), name_of(target)), target);
}

void parse_hidden(const std::string& text, TrainOptions& train) {
  parse_into(text, train.hidden);
  if (train.hidden == kNoHiddenLayers)
    fail<OptionError>("a width must be 1 or more; for no layers, say none");
  if (train.hidden.empty()) train.hidden = kNoHiddenLayers;
}

void parse_class_weights(const std::string& text, TrainOptions& train) {
  std::vector<std::string> items;
  parse_into(text, items);
  for (const std::string& item : items) {
    const std::size_t equals = item.rfind('=');
    if (item == "balanced") {
      train.balance_classes = true;
    } else if (equals == std::string::npos) {
      fail<OptionError>("{} is not balanced, or CLASS=WEIGHT", in_quotes(item));
    } else {
      parse_into(item.substr(equals + 1), train.class_weights[item.substr(0, equals)]);
    }
  }
}

std::vector<Flag> target_flags(TrainArguments& arguments) {
  TrainOptions& train = arguments.train;
  return {choice("--task", train.task),
          {"--loss", "NAME",
           "cross-entropy, binary-cross-entropy, squared, absolute, huber, poisson, gamma, tweedie:1.5, "
           "quantile:0.1,0.5,0.9, or an expression in prediction and target (default: auto)",
           [&train](const std::string& text) { set_loss(train, text); }},
          option("--target-transform", "NAME",
                 "log learns the target's logarithm; predictions keep its units (default: none)",
                 train.target_transform),
          {"--class-weight", "WEIGHTS", "balanced, or such as yes=5,no=1",
           [&train](const std::string& text) { parse_class_weights(text, train); }},
          option("--derivatives", "COLUMN,...",
                 "Also fit these columns, each named dTARGET/dFEATURE; implies --optimizer lm",
                 arguments.load.derivatives)};
}

std::vector<Flag> network_flags(TrainOptions& train) {
  return {
      option("--effort", "NAME",
             "For a table's default model: quick, thorough, or auto, which is thorough with a GPU",
             train.effort),
      {"--hidden", "WIDTHS", "Hidden layers, or none (default: 256,256; a table gets a blend of networks)",
       [&train](const std::string& text) { parse_hidden(text, train); }},
      option("--network", "SPEC",
             "In place of --hidden: layers such as conv:16:3,relu,maxpool:2,dense:64,relu, a JSON file, or "
             "digits",
             train.network),
      option("--members", "K",
             "Networks to average, each with a fold held out (default: 1; a table gets a blend)",
             train.members),
      {"--activation", "NAME",
       fmt::format("{} (default: relu); give a clamp its bounds, as in clamp:0:6. Or an expression in z",
                   fmt::join(kNames<Activation>, ", ")),
       [&train](const std::string& text) { set_activation(train, text); }},
      toggle("--residual", "Add each hidden layer's input to its output, between equal widths",
             train.residual),
      toggle("--layer-norm", "Normalise each hidden layer's output, row by row", train.layer_norm)};
}

std::vector<Flag> encoding_flags(TrainOptions& train) {
  return {option("--scaling", "NAME", "standard, robust or quantile (default: standard; robust with --bins)",
                 train.scaling),
          option("--bins", "N",
                 "Also encode each number by where it lies among N quantiles (default: up to 32 for a table)",
                 train.bins),
          option("--periodic", "N",
                 "Also encode each number as N sines of learned frequencies, and learn each input's scale",
                 train.periodic),
          option("--sigma", "X", "The spread of those frequencies at the start (default: 0.3)", train.sigma)};
}

std::vector<Flag> regularisation_flags(TrainOptions& train) {
  return {
      option("--dropout", "SHARE", "Hidden units set to zero in each step (default: 0)", train.dropout),
      option("--input-dropout", "SHARE", "Inputs set to zero in each step (default: 0)", train.input_dropout),
      option("--weight-decay", "X", "Decay of weights, not biases (default: 0.01 for adamw, else 0)",
             train.weight_decay),
      option("--label-smoothing", "SHARE", "Probability spread over all classes (default: 0)",
             train.label_smoothing),
      option("--shift", "PIXELS", "Move pictures at random by up to this much (default: 0; 1 for digits)",
             train.shift)};
}

std::vector<Flag> optimiser_flags(TrainOptions& train) {
  return {choice("--optimizer", train.optimizer),
          option("--epochs", "N", "Passes over the data (default: 20; more for small data)", train.epochs),
          option("--batch", "N", "Rows in each step (default: 256; fewer for small data)", train.batch),
          option("--lr", "RATE", "Peak learning rate (default: 0.003; 0.05 for sgd)", train.learning_rate),
          choice("--lr-schedule", train.rate_schedule),
          option("--lr-power", "X", "With invscaling, the rate is divided by (rows seen)^X (default: 0.5)",
                 train.rate_power),
          option("--momentum", "SHARE", "SGD's momentum, and Adam's first decay rate (default: 0.9)",
                 train.momentum),
          option("--second-decay", "SHARE", "Adam's second decay rate (default: 0.999)", train.second_decay),
          option("--epsilon", "X", "Adam's epsilon (default: 1e-8)", train.epsilon),
          toggle("--no-shuffle", "Keep the rows in order, and hold out the last ones", train.shuffle, false),
          option("--seed", "N", "The same seed gives the same model (default: 0)", train.seed)};
}

std::vector<Flag> validation_flags(TrainArguments& arguments) {
  TrainOptions& train = arguments.train;
  return {option("--validation", "SHARE",
                 "Rows held out to choose the best epoch (default: 0.1, up to 2000 rows, or the folds)",
                 train.validation),
          option("--valid", "FILE", "Validate on these rows, and hold none out", arguments.valid),
          option("--valid-labels", "FILE", "Take their targets from this file", arguments.valid_labels),
          option("--split-by-group", "COLUMN",
                 "Hold out whole groups, such as customers; the column is not used as a feature",
                 arguments.load.split_by_group),
          option("--split-by-time", "COLUMN", "Hold out the newest rows, then train again on all",
                 arguments.load.split_by_time),
          option("--metric", "NAME",
                 "What chooses the epochs and the settings: log-loss, auc, accuracy, rmse or mae (default: "
                 "as the loss)",
                 train.metric),
          option("--tolerance", "X",
                 "Stop once epochs gain less than this, or lbfgs's gradient is below it (default: run every "
                 "epoch; 0.0001 for lbfgs)",
                 train.tolerance),
          option("--patience", "N", "Epochs in a row that may gain less than --tolerance (default: 10)",
                 train.patience),
          option("--max-evaluations", "N", "The most times that lbfgs evaluates the loss (default: no limit)",
                 train.max_evaluations)};
}

}  // namespace

void add_training_flags(Command& command, TrainArguments& arguments) {
  TrainOptions& train = arguments.train;
  command.add({required(option(
      "DATA", "FILE", "CSV, libsvm, IDX or .npy, plain or gzip; a folder of pictures; - is standard input",
      arguments.data))});
  command.under("Output", [&] {
    command.add(
        {required(option("-o,--output", "MODEL", "Where to save the model", arguments.output)),
         option("--report", "FILE", "Write an HTML page on the training", arguments.report),
         option("--checkpoint", "FILE", "Save the training's state here from time to time", train.checkpoint),
         toggle("--resume", "Continue from the checkpoint, if it exists", train.resume)});
    add_style_flags(command, arguments.style);
  });
  command.under("Reading the data", [&] { add_load_flags(command, arguments.load); });
  command.under("What to predict", [&] { command.add(target_flags(arguments)); });
  command.under("The network", [&] { command.add(network_flags(train)); });
  command.under("Encoding numbers", [&] { command.add(encoding_flags(train)); });
  command.under("Regularisation", [&] { command.add(regularisation_flags(train)); });
  command.under("The optimiser", [&] { command.add(optimiser_flags(train)); });
  command.under("Validation and stopping", [&] { command.add(validation_flags(arguments)); });
  command.under("The device", [&] { add_execution_flags(command, train.execution); });
}

std::string settings_as_flags(const TrainOptions& settings) {
  std::string learning = fmt::format("--lr {} --weight-decay {} --epochs {}", settings.learning_rate.value(),
                                     settings.weight_decay.value(), settings.epochs.value());
  // A blend's batch is not the one that `--hidden` alone would get.
  if (settings.periodic) learning += fmt::format(" --batch {}", settings.batch.value());
  // A model that was fine-tuned brought its own layers.
  if (settings.network.empty() && settings.hidden.empty()) return learning;
  const std::string layers =
      settings.network.empty() ? fmt::format("--hidden {} --activation {} --dropout {}",
                                             settings.hidden == kNoHiddenLayers
                                                 ? "none"
                                                 : fmt::format("{}", fmt::join(settings.hidden, ",")),
                                             activation_of(settings).text(), settings.dropout.value())
      : settings.network.find('(') == std::string::npos ? "--network " + settings.network
                                                        : fmt::format("--network '{}'", settings.network);
  std::string encoding;
  if (settings.scaling != Scaling::automatic)
    encoding += fmt::format(" --scaling {}", name_of(settings.scaling));
  if (settings.bins) encoding += fmt::format(" --bins {}", *settings.bins);
  if (settings.periodic) encoding += fmt::format(" --periodic {}", *settings.periodic);
  if (settings.periodic > 0 && settings.sigma) encoding += fmt::format(" --sigma {}", *settings.sigma);
  if (settings.input_dropout > 0) encoding += fmt::format(" --input-dropout {}", *settings.input_dropout);
  return fmt::format("{}{} {}", layers, encoding, learning);
}

}  // namespace sprintnn::cli
