#include <nlohmann/json.hpp>

#include "cli/training.hpp"
#include "formats/html/text_table.hpp"
#include "model/metrics.hpp"
#include "train/settings.hpp"

namespace sprintnn::cli {
namespace {

struct SearchArguments {
  TrainArguments training;
  SearchOptions search;
};

Json leaderboard_as_json(const std::vector<Trial>& leaderboard) {
  Json trials = Json::array();
  for (const Trial& trial : leaderboard) {
    Json object{{"trial", trial.number},
                {"in_model", trial.in_model},
                {"settings", settings_as_flags(trial.settings)}};
    add_metrics(object["screening"], trial.screening);
    if (trial.validation) add_metrics(object["validation"], *trial.validation);
    trials.push_back(object);
  }
  return trials;
}

void print_leaderboard(const std::vector<Trial>& leaderboard, int trials, Metric metric) {
  constexpr std::size_t kShown = 20;
  const auto score = [=](const Metrics& metrics) {
    if (metric == Metric::auc && metrics.auc) return fmt::format("{:.4f}", *metrics.auc);
    if (metric == Metric::accuracy) return fmt::format("{:.2f}%", 100 * metrics.accuracy.value());
    if (metric == Metric::mae) return fmt::format("{:.6g}", metrics.mae.value());
    return metrics.accuracy
               ? fmt::format("{:.4f} {:.2f}%", *metrics.log_loss, 100 * *metrics.accuracy)
               : fmt::format("{:.6g}", metric == Metric::rmse ? metrics.rmse.value() : error_of(metrics));
  };
  report::TextTable rows{{"", "trial", "all folds", "screening", "settings"}};
  for (const Trial& trial : std::span(leaderboard).first(std::min(kShown, leaderboard.size()))) {
    rows.push_back({trial.in_model ? "*" : "", std::to_string(trial.number),
                    trial.validation ? score(*trial.validation) : "", score(trial.screening),
                    settings_as_flags(trial.settings)});
  }
  print_out("Scored {} of {} by {}; those with a * make up the model.\n{}\n", leaderboard.size(),
            count_of(trials, "trial"),
            metric != Metric::automatic && metric != Metric::log_loss ? metric_in_words(metric)
            : leaderboard.front().screening.accuracy                  ? "log loss, shown with accuracy"
                                                     : error_in_words(leaderboard.front().screening),
            report::columns_of_text(rows));
}

void run(SearchArguments& arguments) {
  check_options(arguments.search);
  const Dataset data = load_training_data(arguments.training);
  std::optional<ProgressDisplay> display;
  const SearchResult result =
      search(data, arguments.search, options_with_progress(arguments.training, display));
  display.reset();
  if (!is_first_rank()) return;
  save_training(result.training, arguments.training);
  if (arguments.training.style.json) {
    Json object = training_as_json(result.training, data, arguments.training);
    object["leaderboard"] = leaderboard_as_json(result.leaderboard);
    print_json(object);
  } else {
    if (!result.leaderboard.empty())
      print_leaderboard(result.leaderboard, arguments.search.trials, arguments.training.train.metric);
    print_training(result.training, data, arguments.training);
  }
}

}  // namespace

Command search_command() {
  const auto arguments = std::make_shared<SearchArguments>();
  Command command{
      .name = "search",
      .summary = "Try many settings by cross-validation, and save an ensemble of the best",
      .examples = "  sprintnn search houses.csv --target price --trials 200 --time 300 -o model.safetensors",
      .flags = {option("--trials", "N", "Settings to try; those given as options stay fixed (default: 20)",
                       arguments->search.trials),
                option("--time", "SECONDS", "Give up the trials that would end later",
                       arguments->search.seconds)},
      .run = [arguments] { run(*arguments); }};
  add_training_flags(command, arguments->training);
  return command;
}

}  // namespace sprintnn::cli
