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
  Index steps_per_call_ = 1;
  std::vector<StepValues> values_;
};

}  // namespace sprintnn
