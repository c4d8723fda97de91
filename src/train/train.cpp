#include "sprintnn/train.hpp"

#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "core/stopwatch.hpp"
#include "model/internals.hpp"
#include "train/contest.hpp"
#include "train/recipes.hpp"
#include "train/settings.hpp"
#include "train/solver_options.hpp"
#include "train/splits.hpp"

namespace sprintnn {
namespace {

constexpr int kSearchMembers = 5;
/// Beyond this many settings, a model grows slower faster than it grows better.
constexpr int kMostWinners = 6;

/// How many of the leaders give the best model together.
std::size_t count_winners(const Contest& contest) {
  const std::span<const Entrant> standings = contest.standings();
  std::size_t best = 1;
  double lowest = standings.front().loss;
  for (std::size_t count = 2; count <= std::min<std::size_t>(kMostWinners, standings.size()); ++count) {
    if (!standings[count - 1].is_complete()) break;
    const double loss = contest.loss_of(Contest::held_out(standings.first(count)));
    if (loss < lowest) std::tie(best, lowest) = std::pair(count, loss);
  }
  return best;
}

TrainResult train_encoded(TrainingData encoded, const TrainOptions& options, const Stopwatch& stopwatch) {
  const int members = options.members.value_or(usual_members(encoded));
  const SplitData split = split_data(std::move(encoded), options, members);
  const TrainingData& prepared = split.data;
  const std::vector<RowSplit>& splits = split.splits;
  std::vector<TrainOptions> settings = usual_settings(options, prepared, splits.front().training.count);
  if (splits.size() == 1 || splits.front().held_out.count == 0) settings.resize(1);
  Contest contest(
      prepared, options, splits, static_cast<int>(settings.size()),
      [&](int number) { return settings[number]; }, 1);
  contest.run(std::nullopt);
  TrainResult result = contest.finish(1);
  result.seconds = stopwatch.seconds();
  return result;
}

}  // namespace

TrainResult train(const Dataset& data, const TrainOptions& options) {
  const Stopwatch stopwatch;
  const TrainOptions settled = with_lbfgs_defaults(options, Internals::table(data), Purpose::train);
  return train_encoded({Internals::table(data), settled, rules_to_follow(settled)}, settled, stopwatch);
}

TrainResult fine_tune(const Model& model, const Dataset& data, const TrainOptions& options) {
  const Stopwatch stopwatch;
  const TrainOptions settled = with_lbfgs_defaults(options, Internals::table(data), Purpose::fine_tune);
  return train_encoded({model, data, settled}, settled, stopwatch);
}

SearchResult search(const Dataset& data, const SearchOptions& search_options, const TrainOptions& options) {
  const Stopwatch stopwatch;
  const TrainOptions settled = with_lbfgs_defaults(options, Internals::table(data), Purpose::search);
  check_options(search_options);
  const SplitData split = split_data(TrainingData(Internals::table(data), settled, rules_to_follow(settled)),
                                     settled, settled.members.value_or(kSearchMembers));
  const TrainingData& prepared = split.data;
  const std::vector<RowSplit>& splits = split.splits;
  if (splits.front().held_out.count == 0) {
    fail<DataError>(
        "{}: no rows are held out to compare the trials on; give a share above 0 with --validation",
        prepared.table.source);
  }
  const Index rows = splits.front().training.count;
  const std::vector<TrainOptions> usual = usual_settings(settled, prepared, rows);
  const auto settings_of = [&](int trial) {
    return trial < std::ssize(usual) ? usual[trial] : random_settings(settled, prepared, rows, trial);
  };
  Contest contest(prepared, settled, splits, search_options.trials, settings_of,
                  std::clamp(search_options.trials / 5, 2, 2 * kMostWinners));
  contest.run(search_options.seconds ? std::optional(*search_options.seconds - stopwatch.seconds())
                                     : std::nullopt);
  const std::size_t winners = count_winners(contest);
  SearchResult result{contest.finish(winners), {}};
  for (const Entrant& entrant : contest.standings()) {
    if (result.training.stopped) break;
    result.leaderboard.push_back({.number = entrant.number + 1,
                                  .settings = entrant.settings,
                                  .screening = *entrant.screening,
                                  .validation = entrant.is_complete()
                                                    ? contest.metrics_of(Contest::held_out({&entrant, 1}))
                                                    : std::nullopt,
                                  .in_model = result.leaderboard.size() < winners});
  }
  result.training.seconds = stopwatch.seconds();
  return result;
}

}  // namespace sprintnn
