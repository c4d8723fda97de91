#include "sprintnn/train.hpp"

#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "core/stopwatch.hpp"
#include "model/internals.hpp"
#include "train/category_statistics.hpp"
#include "train/contest.hpp"
#include "train/portfolio.hpp"
#include "train/settings.hpp"
#include "train/solver_options.hpp"
#include "train/splits.hpp"

namespace sprintnn {
namespace {

constexpr int kSearchMembers = 5;
/// Beyond this many settings, a model grows slower faster than it grows better.
constexpr int kMostWinners = 8;
/// Enough to tell good settings from poor ones.
constexpr Index kScreeningRows = 2500;
/// A blend suffers less from a poor pick than a single winner does.
constexpr Index kBlendScreeningRows = 1500;

ContestRules rules_of_training(const TrainOptions& asked, const TrainOptions& options,
                               const SplitData& split) {
  const bool can_compare = split.splits.front().held_out.count > 0;
  const int count = can_compare ? usual_setting_count(options, split.data) : 1;
  // Whoever asks for a number of networks, and for no effort, gets just so many.
  if (!split.data.blends || (asked.members && asked.effort == Effort::automatic))
    return {.entrants = split.splits.size() > 1 ? std::min(count, 2) : 1, .screening_rows = kScreeningRows};
  if (count == 1) return {};
  return {.entrants = count,
          .screening_rows = kBlendScreeningRows,
          .finalists = options.effort == Effort::thorough ? count : 0,
          .most_winners = kMostWinners};
}

/// A checkpoint goes on with the effort that it began with, whatever the device is now.
TrainOptions with_effort(TrainOptions options, const TrainingData& data) {
  if (options.effort == Effort::automatic && data.blends) options.effort = effort_to_follow(options);
  options.effort = effort_for(options, data);
  return options;
}

SplitData split_for_contest(TrainingData encoded, const TrainOptions& options, int members) {
  SplitData split = split_data(std::move(encoded), options, members);
  return {with_inner_folds(std::move(split.data)), std::move(split.splits)};
}

TrainResult train_encoded(TrainingData encoded, const TrainOptions& asked, const Stopwatch& stopwatch) {
  const TrainOptions options = with_effort(asked, encoded);
  const int members = options.members.value_or(usual_members(encoded));
  const SplitData split = split_for_contest(std::move(encoded), options, members);
  const Index rows = split.splits.front().training.count;
  Contest contest(split.data, options, split.splits, rules_of_training(asked, options, split),
                  [&](int number) { return numbered_settings(options, split.data, rows, number); });
  contest.run(std::nullopt);
  TrainResult result = contest.finish();
  result.seconds = stopwatch.seconds();
  return result;
}

}  // namespace

TrainResult train(const Dataset& data, const TrainOptions& options) {
  const Stopwatch stopwatch;
  const TrainOptions settled = with_solver_defaults(options, Internals::table(data), Purpose::train);
  return train_encoded({Internals::table(data), settled, rules_to_follow(settled)}, settled, stopwatch);
}

TrainResult fine_tune(const Model& model, const Dataset& data, const TrainOptions& options) {
  const Stopwatch stopwatch;
  const TrainOptions settled = with_solver_defaults(options, Internals::table(data), Purpose::fine_tune);
  return train_encoded({model, data, settled}, settled, stopwatch);
}

SearchResult search(const Dataset& data, const SearchOptions& search_options, const TrainOptions& options) {
  const Stopwatch stopwatch;
  const TrainOptions asked = with_solver_defaults(options, Internals::table(data), Purpose::search);
  check_options(search_options);
  TrainingData encoded(Internals::table(data), asked, rules_to_follow(asked));
  const TrainOptions settled = with_effort(asked, encoded);
  const SplitData split =
      split_for_contest(std::move(encoded), settled, settled.members.value_or(kSearchMembers));
  const TrainingData& prepared = split.data;
  const std::vector<RowSplit>& splits = split.splits;
  if (splits.front().held_out.count == 0) {
    fail<DataError>(
        "{}: no rows are held out to compare the trials on; give a share above 0 with --validation",
        prepared.table.source);
  }
  const Index rows = splits.front().training.count;
  const ContestRules rules{.entrants = search_options.trials,
                           .screening_rows = kScreeningRows,
                           .finalists = std::clamp(search_options.trials / 5, 2, 12),
                           .most_winners = kMostWinners};
  Contest contest(prepared, settled, splits, rules,
                  [&](int trial) { return numbered_settings(settled, prepared, rows, trial); });
  contest.run(search_options.seconds ? std::optional(*search_options.seconds - stopwatch.seconds())
                                     : std::nullopt);
  SearchResult result{contest.finish(), {}};
  for (const Entrant& entrant : contest.standings()) {
    if (result.training.stopped) break;
    result.leaderboard.push_back(
        {.number = entrant.number + 1,
         .settings = entrant.settings,
         .screening = *entrant.screening,
         .validation = entrant.is_complete() ? contest.metrics_of(held_out_by({&entrant, 1})) : std::nullopt,
         .in_model = entrant.in_model});
  }
  result.training.seconds = stopwatch.seconds();
  return result;
}

}  // namespace sprintnn
