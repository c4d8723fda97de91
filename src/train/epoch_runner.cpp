#include "train/epoch_runner.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/stopwatch.hpp"

namespace sprintnn {
namespace {

constexpr double kSecondsPerCall = 0.1;
constexpr double kMostStepsPerCall = 8192;
/// Fewer work out their steps' values sooner than threads could start.
constexpr Index kMembersPerThread = 8;

}  // namespace

EpochCursor::EpochCursor(const OptimizerSchedule& schedule, const RowOrder& rows, Index batch, bool shuffle)
    : schedule_(schedule),
      rows_(rows),
      batch_(batch),
      batches_(ceil_div(rows.count, batch)),
      shuffle_(shuffle) {}

Steps EpochCursor::next(Index most_steps, Index most_epochs) {
  // A batch of all the rows is the same in any order.
  if (shuffle_ && batches_ > 1) {
    rows_.shuffle = {static_cast<unsigned>(rows_.count),
                     random_key(schedule_.seed, Stream::shuffle, epochs_done())};
  }
  look_ahead(most_steps, most_epochs);
  values_.swap(ahead_);
  ahead_.clear();
  return {rows_, std::exchange(steps_done_, steps_done_ + std::ssize(values_)) % batches_, values_};
}

void EpochCursor::look_ahead(Index most_steps, Index most_epochs) {
  const Index known = std::ssize(ahead_);
  ahead_.resize(std::min(most_steps, batches_ > 1 ? batches_ - steps_done_ % batches_ : most_epochs));
  for (Index i = known; i < std::ssize(ahead_); ++i) ahead_[i] = schedule_.values(steps_done_ + i);
}

std::optional<double> EpochCursor::record(double loss) {
  epoch_loss_ += loss;
  if (steps_done_ % batches_ != 0 && std::isfinite(epoch_loss_)) return std::nullopt;
  const Index epochs = batches_ > 1 ? 1 : std::ssize(values_);
  return std::exchange(epoch_loss_, 0) / static_cast<double>(rows_.count * epochs);
}

void EpochCursor::resume(Index steps_done, double epoch_loss) {
  steps_done_ = steps_done;
  epoch_loss_ = epoch_loss;
  ahead_.clear();
}

void EpochCursor::set_peak_rate(double rate) {
  schedule_.peak_rate = rate;
  ahead_.clear();
}

double EpochCursor::loss_so_far() const {
  return epoch_loss_ / static_cast<double>(steps_done_ % batches_ * batch_);
}

void CallPace::measure(Index steps, double seconds) {
  const double affordable = kSecondsPerCall * static_cast<double>(steps) / seconds;
  if (!fixed_) steps_ = static_cast<Index>(std::clamp(affordable, 1.0, kMostStepsPerCall));
}

std::vector<std::optional<double>> advance(Engine& engine, std::span<EpochCursor> cursors,
                                           std::span<const Index> most_epochs, CallPace& pace, int threads) {
  const Index members = std::ssize(cursors);
  std::vector<Steps> steps(members);
  // The GPU waits for the slowest thread, so some cores are left to whatever else runs.
  threads = static_cast<int>(std::clamp<Index>(members / kMembersPerThread, 1, ceil_div(threads, 2)));
  const auto for_each_active = [&](auto visit) {
#pragma omp parallel for num_threads(threads) if (threads > 1)
    for (Index i = 0; i < members; ++i) {
      if (most_epochs[i] > 0) visit(i);
    }
  };
  for_each_active([&](Index i) { steps[i] = cursors[i].next(pace.steps(), most_epochs[i]); });
  const Stopwatch stopwatch;
  const std::vector<double> losses = engine.train_members(
      steps, [&] { for_each_active([&](Index i) { cursors[i].look_ahead(pace.steps(), most_epochs[i]); }); });
  const double seconds = stopwatch.seconds();
  Index longest = 0;
  std::vector<std::optional<double>> ended(members);
  for (Index i = 0; i < members; ++i) {
    longest = std::max<Index>(longest, std::ssize(steps[i].values));
    if (most_epochs[i] > 0) ended[i] = cursors[i].record(losses[i]);
  }
  pace.measure(longest, seconds);
  return ended;
}

double EpochRunner::run_epochs(Index most) {
  while (true) {
    if (const std::optional<double> mean = advance(engine_, {&cursor_, 1}, {&most, 1}, pace_, 1).front())
      return *mean;
  }
}

}  // namespace sprintnn
