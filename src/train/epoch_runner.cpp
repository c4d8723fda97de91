#include "train/epoch_runner.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/stopwatch.hpp"

namespace sprintnn {
namespace {

/// Calls are short enough for progress, signals and display watchdogs. Their length changes no weight.
constexpr double kSecondsPerCall = 0.1;
constexpr double kMostStepsPerCall = 8192;

}  // namespace

EpochRunner::EpochRunner(Engine& engine, const OptimizerSchedule& schedule, const RowOrder& rows, Index batch,
                         bool shuffle)
    : engine_(engine), schedule_(schedule), rows_(rows), batch_(batch), shuffle_(shuffle) {}

double EpochRunner::run_epoch(const Observer& observer) {
  const Index batches = ceil_div(rows_.count, batch_);
  // A batch of all the rows is the same in any order.
  if (shuffle_ && batches > 1) {
    rows_.shuffle = {static_cast<unsigned>(rows_.count),
                     random_key(schedule_.seed, Stream::shuffle, epochs_done_)};
  }
  for (Index done = steps_done_ % batches; done < batches && std::isfinite(epoch_loss_);) {
    epoch_loss_ += run_steps(done, batches - done);
    done += std::ssize(values_);
    if (observer && done < batches && std::isfinite(epoch_loss_))
      observer(epoch_loss_ / static_cast<double>(done * batch_));
  }
  ++epochs_done_;
  return std::exchange(epoch_loss_, 0) / static_cast<double>(rows_.count);
}

void EpochRunner::resume(Index steps_done, double epoch_loss) {
  steps_done_ = steps_done;
  epochs_done_ = steps_done / ceil_div(rows_.count, batch_);
  epoch_loss_ = epoch_loss;
}

void EpochRunner::fix_steps_per_call(Index steps) {
  steps_per_call_ = steps;
  calls_fixed_ = true;
}

double EpochRunner::run_epochs(Index most, const Observer& observer) {
  if (rows_.count > batch_) return run_epoch(observer);
  const double loss = run_steps(0, most);
  epochs_done_ += std::ssize(values_);
  return loss / static_cast<double>(rows_.count * std::ssize(values_));
}

double EpochRunner::run_steps(Index first_batch, Index most) {
  values_.resize(std::min(steps_per_call_, most));
  for (StepValues& values : values_) values = schedule_.values(steps_done_++);
  const Stopwatch stopwatch;
  const double loss = engine_.train({rows_, first_batch, values_});
  const double affordable = kSecondsPerCall * static_cast<double>(values_.size()) / stopwatch.seconds();
  if (!calls_fixed_) steps_per_call_ = static_cast<Index>(std::clamp(affordable, 1.0, kMostStepsPerCall));
  return loss;
}

}  // namespace sprintnn
