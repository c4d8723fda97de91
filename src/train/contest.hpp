// Several settings compete for a place in one model. Each is screened on its first folds, those that blend
// best go on to the other folds, and the model is a blend of them. Every training and search is one contest.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "sprintnn/train.hpp"
#include "train/blend.hpp"
#include "train/entrant.hpp"
#include "train/journal.hpp"
#include "train/member_pool.hpp"

namespace sprintnn {

struct ContestRules {
  int entrants = 1;
  /// The screening takes as many folds as hold out this many rows.
  Index screening_rows = 0;
  /// So many entrants go on to all the other folds. With none, each of those folds goes to one entrant, and
  /// the model holds all that got one.
  int finalists = 1;
  /// With one, the first entrant's divergence is an error; with more, only that of a whole round.
  int most_winners = 1;
};

class Contest {
 public:
  /// Gives the settings of an entrant, by its number.
  using SettingsOf = std::function<TrainOptions(int number)>;

  /// An entrant has a member for each of `splits`.
  Contest(const TrainingData& data, const TrainOptions& options, const std::vector<RowSplit>& splits,
          const ContestRules& rules, SettingsOf settings_of);

  /// When `seconds` are up, it gives up all that it can: every entrant but the first in the screening, and
  /// all but the leader after it. If it is stopped, the one entrant left is the best so far.
  void run(std::optional<double> seconds);

  /// Those that were screened, the best first; those with all their members come before the others.
  [[nodiscard]] std::span<const Entrant> standings() const { return entrants_; }

  [[nodiscard]] std::optional<Metrics> metrics_of(const ScoredRows& scored) const;

  /// The model of the winners. After a split by time, it first trains them again on all the rows.
  [[nodiscard]] TrainResult finish();

 private:
  struct Work {
    std::size_t jobs = 0;
    std::size_t steps = 0;
  };

  [[nodiscard]] bool refits() const { return data_.table.roles.split_by == SplitBy::time; }
  /// The jobs of the contest come first, and then one that refits each of them.
  [[nodiscard]] int contest_jobs() const { return rules_.entrants * static_cast<int>(members_); }
  [[nodiscard]] MemberJob job_of(const TrainOptions& settings, int id) const;
  /// Makes the next wave of entrants, which is all of them unless they are very many.
  void admit_wave();
  [[nodiscard]] JobSize estimated_size() const;
  void screen(std::span<Entrant> entrants, std::optional<double> seconds);
  void run_finalists(std::optional<double> seconds);
  void deal_other_folds();
  /// The greedy blend of the first `count` in the standings.
  [[nodiscard]] std::vector<Pick> picks_among(std::size_t count, std::size_t most, Repeats repeats) const;
  void choose_winners();
  /// Gives each entrant the results of its `wanted` members, and then its loss, which is infinite if any of
  /// them has failed. The first entrant's jobs are `required`, if so.
  void run_round(std::span<Entrant> entrants,
                 const std::function<bool(std::size_t entrant, std::size_t member)>& wanted, bool required,
                 std::optional<double> seconds, Work later);
  [[nodiscard]] double loss_of(const ScoredRows& scored) const;
  /// Runs the jobs, and tells the caller of their progress. `later` is what is expected to follow them.
  void run_pool(std::span<const MemberJob> jobs, PoolOptions pool, Work later);
  /// Nothing if it is stopped.
  [[nodiscard]] std::optional<std::vector<Entrant>> refit(std::span<const Entrant> winners);
  /// Sorts them by their losses, and throws if all have failed.
  static void rank(std::span<Entrant> entrants);
  /// The entrant that leads so far, with its finished members, or with its unfinished ones if it has no
  /// others.
  [[nodiscard]] Entrant leader(const MemberStates& states) const;
  /// Its intervals are calibrated on the `scored` rows.
  [[nodiscard]] FittedModel model_of(std::span<const Entrant> entrants, const ScoredRows& scored) const;

  const TrainingData& data_;
  const TrainOptions& options_;
  const std::vector<RowSplit>& splits_;
  SettingsOf settings_of_;
  std::vector<Entrant> entrants_;
  ContestRules rules_;
  /// How many entrants are still to be made.
  std::size_t waiting_;
  std::size_t members_;
  std::size_t screened_members_;
  bool several_jobs_;
  ChosenDevice device_;
  std::optional<Journal> journal_;
  bool stopped_ = false;
  /// Of the rounds that have ended.
  std::size_t jobs_done_ = 0;
  std::size_t steps_done_ = 0;
};

}  // namespace sprintnn
