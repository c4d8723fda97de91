#pragma once

#include <functional>
#include <vector>

#include "backend/engine.hpp"
#include "graph/optimizer_schedule.hpp"

namespace sprintnn {

/// Takes an engine through epochs. Both training and the benchmarks run on this.
class EpochRunner {
 public:
  /// Told, after each call to the engine, the epoch's mean loss so far.
  using Observer = std::function<void(double)>;

  /// `rows` are unshuffled.
  EpochRunner(Engine& engine, const OptimizerSchedule& schedule, const RowOrder& rows, Index batch,
              bool shuffle);

  /// Returns the epoch's mean loss. It stops early if that is not finite.
  double run_epoch(const Observer& observer = {});

  /// Runs one epoch, or up to `most` in one call if each is a single step. Returns their mean loss.
  double run_epochs(Index most, const Observer& observer = {});

  /// Goes on from where `steps_done` and `epoch_loss` once stood.
  void resume(Index steps_done, double epoch_loss);
  /// Ranks must make the same calls, so they cannot size them by the clock.
  void fix_steps_per_call(Index steps);

  /// The sum of the losses of the epoch under way.
  [[nodiscard]] double epoch_loss() const { return epoch_loss_; }
  [[nodiscard]] Index steps_done() const { return steps_done_; }
  [[nodiscard]] Index epochs_done() const { return epochs_done_; }

 private:
  double run_steps(Index first_batch, Index most);

  Engine& engine_;
  OptimizerSchedule schedule_;
  RowOrder rows_;
  Index batch_;
  bool shuffle_;
  Index epochs_done_ = 0;
  Index steps_done_ = 0;
  double epoch_loss_ = 0;
  Index steps_per_call_ = 1;
  bool calls_fixed_ = false;
  std::vector<StepValues> values_;
};

}  // namespace sprintnn
