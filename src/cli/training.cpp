#include "cli/training.hpp"

#include <fmt/ranges.h>

#include <cmath>
#include <future>
#include <nlohmann/json.hpp>

#include "backend/cpu/row_predictor.hpp"
#include "cli/interruption.hpp"
#include "cli/launcher.hpp"
#include "core/names.hpp"
#include "core/stopwatch.hpp"
#include "data/summary.hpp"
#include "model/internals.hpp"
#include "train/fine_tuning.hpp"
#include "train/settings.hpp"

namespace sprintnn::cli {
namespace {

/// From about this size, `auto` usually chooses the GPU, so it is worth starting one while the file is read.
constexpr std::uintmax_t kLargeFileBytes = 8U << 20U;

Dataset load_while_starting_device(const TrainArguments& arguments) {
  const std::string& device = arguments.train.execution.device;
  std::error_code error;
  const bool large = std::filesystem::file_size(arguments.data, error) >= kLargeFileBytes && !error;
  // If this fails, training reports it or takes the CPU, whichever was asked for.
  [[maybe_unused]] const auto starting =
      std::async(std::launch::async, start_device, device == "auto" && large ? "cuda" : device);
  LoadOptions load = arguments.load;
  load.text.threads = arguments.train.execution.threads;
  return arguments.start ? read_to_fine_tune(*arguments.start, arguments.data, load)
                         : Dataset::load(arguments.data, load);
}

std::string describe_task(const Table& table, const TrainOptions& options) {
  std::vector<std::string> names;
  names.reserve(table.targets.size());
  for (const TargetColumn& target : table.targets) names.push_back(target.name);
  const bool guessed = options.task == Task::automatic && table.targets.size() == 1;
  const Task task = choose_task(options, table);
  if (task == Task::multilabel) return fmt::format("Target: {}, each yes or no", list_in_quotes(names));
  if (task == Task::regress) {
    const auto is_binary = [](const TargetColumn& target) {
      return std::ranges::all_of(target.numbers, [](double value) { return value == 0 || value == 1; });
    };
    const bool may_be_labels =
        options.task == Task::automatic && names.size() > 1 && std::ranges::all_of(table.targets, is_binary);
    return fmt::format("Target: {}, by regression{}", list_in_quotes(names),
                       may_be_labels ? "; for yes-or-no labels, add --task multilabel" : "");
  }
  const std::vector<std::string> classes = classes_of(table.targets.front());
  return fmt::format("Target: {}, with the classes {}{}", list_in_quotes(names), list_in_quotes(classes),
                     guessed && classes.size() > 2 && !table.targets.front().numbers.empty()
                         ? "; for a quantity, add --task regress"
                         : "");
}

void check_validation_files(const TrainArguments& arguments) {
  if (arguments.valid.empty() && !arguments.valid_labels.empty())
    fail<OptionError>("--valid-labels holds the targets of --valid; give that too");
  if (!arguments.valid.empty() && !arguments.load.labels.empty() && arguments.valid_labels.empty())
    fail<OptionError>("the targets come from --labels, so give those of --valid with --valid-labels");
}

Dataset read_validation_file(const Model& model, const TrainArguments& arguments) {
  ReadOptions options{.targets = true, .labels = arguments.valid_labels, .text = arguments.load.text};
  options.text.threads = arguments.train.execution.threads;
  Dataset data = model.read(arguments.valid, options);
  for (const std::string& note : data.notes()) {
    if (is_first_rank()) print_note(fmt::format("{} ({})", note, arguments.valid.string()), arguments.style);
  }
  return data;
}

std::string describe_scored_rows(std::size_t rows, const TrainArguments& arguments) {
  if (!arguments.valid.empty()) return fmt::format("{} rows of {}", rows, arguments.valid.string());
  if (!arguments.load.split_by_time.empty()) return fmt::format("the newest {} rows", rows);
  return fmt::format("{} held-out rows{}", rows,
                     arguments.load.split_by_group.empty() ? "" : ", in whole groups");
}

bool is_blend(const TrainResult& result) { return result.settings.effort != Effort::automatic; }

/// Adam leaves about this share of the variance of a smooth function, so a smaller rest is no noise.
bool looks_free_of_noise(const TrainResult& result, const Table& table) {
  constexpr double kLeastR2 = 0.999;
  constexpr int kMostFeatures = 50;
  const auto is_number = [](const ColumnType& type) { return type.kind == ColumnKind::number; };
  return result.validation && result.validation->r2 > kLeastR2 &&
         result.settings.optimizer != Optimizer::lm && result.settings.network.empty() && !result.stopped &&
         table.features() <= kMostFeatures && std::ranges::all_of(table.types, is_number);
}

/// Nothing for a pipe or a device.
std::optional<std::uintmax_t> saved_bytes(const std::filesystem::path& path) {
  std::error_code error;
  const std::uintmax_t bytes = std::filesystem::file_size(path, error);
  return error ? std::nullopt : std::optional(bytes);
}

/// The best of a few passes, as `Predictor` makes them.
double seconds_for_one_row(const Model& model, const Dataset& data) {
  const FittedModel& fitted = Internals::fitted(model);
  const std::vector<float> row = Internals::table(data).copy_features({.count = 1});
  std::vector<cpu::RowPredictor> members;
  members.reserve(fitted.members.size());
  for (const Member& member : fitted.members)
    members.emplace_back(member.network, fitted.input_map, member.parameters);
  double best = HUGE_VAL;
  for (int pass = 0; pass < 5; ++pass) {
    const Stopwatch stopwatch;
    for (cpu::RowPredictor& member : members) member.run(row.data());
    best = std::min(best, stopwatch.seconds());
  }
  return best;
}

}  // namespace

Dataset load_training_data(TrainArguments& arguments) {
  join_ranks();
  arguments.style.quiet = arguments.style.quiet || !is_first_rank();
  if (const std::string note = describe_launch(); !note.empty()) print_note(note, arguments.style);
  check_options(arguments.train);
  check_validation_files(arguments);
  if (is_first_rank()) {
    const std::string& network = arguments.train.network;
    check_outputs({arguments.output, arguments.report, arguments.train.checkpoint},
                  {arguments.data, arguments.load.labels, arguments.valid, arguments.valid_labels,
                   arguments.init, network != "digits" ? network : ""});
  }
  if (!arguments.init.empty()) arguments.start = Model::load(arguments.init);
  Dataset data = load_while_starting_device(arguments);
  const Table& table = Internals::table(data);
  if (!arguments.style.quiet) print_err("{}\n", fmt::join(summarize(table), "\n"));
  if (!arguments.style.quiet && arguments.start) {
    print_err("Fine-tuning {}, which predicts {}\n", arguments.init.string(),
              list_in_quotes(arguments.start->targets()));
  } else if (!arguments.style.quiet && !table.targets.empty()) {
    const std::optional<Table> weighty = table.without_weightless_rows();
    print_err("{}\n", describe_task(weighty ? *weighty : table, arguments.train));
  }
  if (is_first_rank()) print_notes(data, arguments.style);
  return data;
}

TrainOptions options_with_progress(const TrainArguments& arguments, std::optional<ProgressDisplay>& display) {
  TrainOptions options = arguments.train;
  options.report = !arguments.report.empty() && is_first_rank();
  options.stop = &catch_interruptions();
  if (is_first_rank()) {
    options.on_note = [&](const std::string& note) {
      if (display) display->clear_bar();
      print_note(note, arguments.style);
    };
  }
  if (!arguments.valid.empty())
    options.read_validation = [&](const Model& model) { return read_validation_file(model, arguments); };
  if (arguments.style.quiet) return options;
  options.on_progress = [&shown = display.emplace()](const Progress& progress) { shown.show(progress); };
  return options;
}

void save_training(const TrainResult& result, const TrainArguments& arguments) {
  save_model(result.model, arguments.output, result.report, arguments.report);
  if (!result.stopped || arguments.style.quiet) return;
  print_err("Stopped early, so the model is the best so far{}\n",
            arguments.train.checkpoint.empty() ? "" : "; add --resume to continue");
}

Json training_as_json(const TrainResult& result, const Dataset& data, const TrainArguments& arguments) {
  Json object{{"device", result.device},
              {"precision", name_of(result.precision)},
              {"schedule", name_of(result.schedule)},
              {"rows", result.rows},
              {"steps", result.steps},
              {"seconds", result.seconds},
              {"task", name_of(result.model.task())},
              {"members", result.model.members()},
              {"settings", settings_as_flags(result.settings)},
              {"epochs", result.epochs},
              {"best_epoch", result.best_epoch},
              {"loss", result.loss}};
  if (is_blend(result)) {
    object["effort"] = name_of(result.settings.effort);
    for (const auto& [number, settings, networks] : result.blend)
      object["blend"].push_back(
          {{"setting", number}, {"networks", networks}, {"settings", settings_as_flags(settings)}});
    if (const auto bytes = saved_bytes(arguments.output)) object["bytes"] = *bytes;
    object["row_seconds"] = seconds_for_one_row(result.model, data);
  }
  if (result.stopped) object["stopped"] = true;
  if (!result.gpu_passed_over.empty()) object["gpu_passed_over"] = result.gpu_passed_over;
  if (result.validation) add_metrics(object["validation"], *result.validation);
  return object;
}

void print_training(const TrainResult& result, const Dataset& data, const TrainArguments& arguments) {
  const std::size_t members = result.model.members();
  const std::string networks = count_of(static_cast<Index>(members), "network");
  if (result.tried_settings > 1) {
    std::vector<int> numbers;
    numbers.reserve(result.blend.size());
    for (const BlendPart& part : result.blend) numbers.push_back(part.number);
    std::ranges::sort(numbers);
    print_out("Tried {} settings in {:.2f} s on {} in {}, and kept {} of setting{} {}.\n",
              result.tried_settings, result.seconds, result.device, name_of(result.precision), networks,
              numbers.size() > 1 ? "s" : "", fmt::join(numbers, ", "));
  } else {
    print_out("Trained {} in {:.2f} s: {} steps on {} in {}.\n", networks, result.seconds, result.steps,
              result.device, name_of(result.precision));
  }
  if (!result.gpu_passed_over.empty()) print_out("The GPU was not used: {}.\n", result.gpu_passed_over);
  if (result.validation) {
    const bool by_time = !arguments.load.split_by_time.empty();
    const bool folded =
        !arguments.train.validation && arguments.train.shuffle && arguments.valid.empty() && !by_time;
    print_out("{}: {} on {}.\n",
              members == 1 ? fmt::format("Kept epoch {} of {}", result.best_epoch, result.epochs)
              : folded     ? "Out of fold"
                           : "Together",
              format_metrics(*result.validation), describe_scored_rows(result.validation->rows, arguments));
    print_out("{}.\n", format_baseline(*result.validation, result.model.classes()));
    if (by_time && !result.stopped)
      print_out("The saved model was then trained again, on all {} rows.\n", result.rows);
  }
  if (looks_free_of_noise(result, Internals::table(data)))
    print_out("The table looks free of noise, so --optimizer lm may fit it to more digits.\n");
  if (is_blend(result)) {
    const std::optional<std::uintmax_t> bytes = saved_bytes(arguments.output);
    print_out("The model {}predicts one row in {:.0f} µs on one core.\n",
              bytes ? fmt::format("takes {}, and ", format_bytes(*bytes)) : "",
              1e6 * seconds_for_one_row(result.model, data));
  }
  print_out("Saved {}{}\n", arguments.output.string(),
            result.report.empty() ? "" : " and " + arguments.report.string());
}

}  // namespace sprintnn::cli
