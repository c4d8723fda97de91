// Takes engines through epochs. Both training and the benchmarks run on this.
#pragma once

#include <optional>
#include <vector>

#include "backend/engine.hpp"
#include "step/optimizer_schedule.hpp"

namespace sprintnn {

/// Where one network stands in its epochs.
class EpochCursor {
 public:
  /// `rows` are unshuffled.
  EpochCursor(const OptimizerSchedule& schedule, const RowOrder& rows, Index batch, bool shuffle);

  /// The next steps, as far as the end of the epoch, or of `most_epochs` if each is a single step. They are
  /// valid until the next call, before which their loss must be recorded.
  Steps next(Index most_steps, Index most_epochs);

  /// Works out the values of the steps after those, so that `next` need not while a GPU waits.
  void look_ahead(Index most_steps, Index most_epochs);

  /// Returns the mean loss if those steps ended their epochs, or if it is not finite.
  std::optional<double> record(double loss);

  /// Goes on from where `steps_done` and `epoch_loss` once stood.
  void resume(Index steps_done, double epoch_loss);

  /// For the steps to come.
  void set_peak_rate(double rate);

  /// The sum of the losses of the epoch under way, and their mean.
  [[nodiscard]] double epoch_loss() const { return epoch_loss_; }
  [[nodiscard]] double loss_so_far() const;
  [[nodiscard]] Index steps_done() const { return steps_done_; }
  [[nodiscard]] Index epochs_done() const { return steps_done_ / batches_; }
  [[nodiscard]] Index epochs_begun() const { return ceil_div(steps_done_, batches_); }

 private:
  OptimizerSchedule schedule_;
  RowOrder rows_;
  Index batch_;
  Index batches_;
  bool shuffle_;
  Index steps_done_ = 0;
  double epoch_loss_ = 0;
  std::vector<StepValues> values_;
  std::vector<StepValues> ahead_;  ///< Of the steps from `steps_done_` on.
};

/// Keeps calls short enough for progress, signals and display watchdogs. Their length changes no weight.
class CallPace {
 public:
  CallPace() = default;
  /// Ranks must make the same calls, so they cannot size them by the clock.
  explicit CallPace(Index fixed_steps) : steps_(fixed_steps), fixed_(true) {}

  void measure(Index steps, double seconds);
  [[nodiscard]] Index steps() const { return steps_; }

 private:
  Index steps_ = 1;
  bool fixed_ = false;
};

/// One call to an engine. Each member may run `most_epochs`, and rests if that is 0. Returns what each
/// cursor's `record` does.
std::vector<std::optional<double>> advance(Engine& engine, std::span<EpochCursor> cursors,
                                           std::span<const Index> most_epochs, CallPace& pace, int threads);

/// The same for an engine of one member, which the caller keeps.
class EpochRunner {
 public:
  EpochRunner(Engine& engine, const OptimizerSchedule& schedule, const RowOrder& rows, Index batch,
              bool shuffle, CallPace pace = {})
      : engine_(engine), cursor_(schedule, rows, batch, shuffle), pace_(pace) {}

  /// Returns the epoch's mean loss. It stops early if that is not finite.
  double run_epoch() { return run_epochs(1); }

  /// Runs one epoch, or up to `most` in one call if each is a single step. Returns their mean loss.
  double run_epochs(Index most);

  [[nodiscard]] Index steps_done() const { return cursor_.steps_done(); }

 private:
  Engine& engine_;
  EpochCursor cursor_;
  CallPace pace_;
};

}  // namespace sprintnn
