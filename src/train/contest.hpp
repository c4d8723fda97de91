// Several settings compete for a place in one model. Each is screened on its first members, and the best go
// on to train the rest. Plain training is a contest with one or two entrants, and a search one with many.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "sprintnn/train.hpp"
#include "train/journal.hpp"
#include "train/member_pool.hpp"

namespace sprintnn {

struct Entrant {
  int number = 0;  ///< Its place among the settings, from 0.
  TrainOptions settings;
  /// One for each member; a result is empty until its job has succeeded.
  std::vector<MemberJob> jobs;
  std::vector<std::optional<MemberResult>> results;
  /// On the rows that its finished members held out, by which it is ranked. Infinite if it has failed.
  double loss = 0;
  std::optional<Metrics> screening = {};

  [[nodiscard]] bool is_complete() const { return results.back().has_value(); }
};

class Contest {
 public:
  /// Gives the settings of an entrant, by its number.
  using SettingsOf = std::function<TrainOptions(int number)>;

  /// Up to `finalists` of the `entrants` will train all their members, one for each of `splits`.
  Contest(const TrainingData& data, const TrainOptions& options, const std::vector<RowSplit>& splits,
          int entrants, SettingsOf settings_of, int finalists);

  /// When `seconds` are up, it gives up all that it can: every entrant but the first in the screening, and
  /// all but the leader after it. If it is stopped, the one entrant left is the best so far.
  /// With one finalist, the first entrant's divergence is an error; with more, only that of a whole round.
  void run(std::optional<double> seconds);

  /// Those that were screened, the best first; those with all their members come before the others.
  [[nodiscard]] std::span<const Entrant> standings() const { return entrants_; }

  /// The mean of these entrants' predictions for the rows that their members held out.
  [[nodiscard]] static ScoredRows held_out(std::span<const Entrant> entrants);
  [[nodiscard]] double loss_of(const ScoredRows& scored) const;
  [[nodiscard]] std::optional<Metrics> metrics_of(const ScoredRows& scored) const;

  /// The model of the first `winners` in the standings. After a split by time, it first trains them again on
  /// all the rows.
  [[nodiscard]] TrainResult finish(std::size_t winners);

 private:
  struct Work {
    std::size_t jobs = 0;
    std::size_t steps = 0;
  };

  [[nodiscard]] bool refits() const { return data_.table.roles.split_by == SplitBy::time; }
  /// The jobs of the contest come first, and then one that refits each of them.
  [[nodiscard]] int contest_jobs() const { return entrant_count_ * static_cast<int>(members_); }
  [[nodiscard]] MemberJob job_of(const TrainOptions& settings, int id) const;
  /// Makes the next wave of entrants, which is all of them unless they are very many.
  void admit_wave();
  [[nodiscard]] JobSize estimated_size() const;
  /// Trains members from `first` up to `end` of those entrants, and sets their losses.
  void run_round(std::span<Entrant> entrants, std::size_t first, std::size_t end,
                 std::optional<double> seconds);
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
  int entrant_count_;
  /// How many entrants are still to be made.
  std::size_t waiting_;
  std::size_t members_;
  std::size_t screened_members_;
  std::size_t finalists_;
  bool several_jobs_;
  ChosenDevice device_;
  std::optional<Journal> journal_;
  bool stopped_ = false;
  /// Of the rounds that have ended.
  std::size_t jobs_done_ = 0;
  std::size_t steps_done_ = 0;
};

}  // namespace sprintnn
