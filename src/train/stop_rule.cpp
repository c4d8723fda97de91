#include "train/stop_rule.hpp"

#include <algorithm>
#include <cmath>

#include "train/solver_options.hpp"

namespace sprintnn {

StopRule::StopRule(const MemberJob& job, const Engine& engine, EpochCursor& cursor)
    : job_(job),
      cursor_(cursor),
      minimizer_(dynamic_cast<const FullBatchEngine*>(&engine)),
      // The tolerance of L-BFGS is about its gradient.
      counts_stalls_(job.schedule.patience || job.schedule.shape == RateSchedule::adaptive ||
                     (job.schedule.tolerance && job.schedule.optimizer != Optimizer::lbfgs)),
      stall_{.rate = job.schedule.peak_rate} {}

void StopRule::end_epoch(Progress& progress, const std::optional<ValidationScore>& score) {
  using Status = FullBatchEngine::Status;
  if (!is_watching()) return;
  const Status status = minimizer_ != nullptr ? minimizer_->status() : Status::running;
  const double loss = score ? score->mean : progress.loss;
  // Levenberg-Marquardt gains many digits, so its gains count as shares of the loss.
  const bool stalled =
      counts_stalls_ && record(job_.schedule.optimizer == Optimizer::lm ? std::log(loss) : loss);
  // A run on all the rows repeats one that held rows out, and that one has chosen the length.
  const bool is_refit = job_.epoch_to_keep > 0;
  progress.converged = status == Status::converged || (stalled && !is_refit);
  if (!progress.converged && status == Status::running && progress.epoch != job_.epoch_to_keep) return;
  progress.epochs = progress.epoch;
  progress.steps_done = progress.steps;
}

bool StopRule::record(double loss) {
  // As in scikit-learn.
  constexpr double kRateDivisor = 5;
  constexpr double kLeastRateToLower = 1e-6;
  const OptimizerSchedule& schedule = job_.schedule;
  // While the rate still rises, small gains say nothing of what is to come.
  const Index step = cursor_.steps_done();
  const bool warms_up = !is_full_batch(schedule.optimizer) && schedule.rate(step) > schedule.rate(step - 1);
  const bool gains = warms_up || loss <= stall_.lowest - schedule.tolerance.value_or(kUsualTolerance);
  stall_.epochs = gains ? 0 : stall_.epochs + 1;
  stall_.lowest = std::min(stall_.lowest, loss);
  if (stall_.epochs <= schedule.patience.value_or(kUsualPatience)) return false;
  if (schedule.shape != RateSchedule::adaptive || stall_.rate <= kLeastRateToLower) return true;
  stall_.epochs = 0;
  stall_.rate /= kRateDivisor;
  cursor_.set_peak_rate(stall_.rate);
  return false;
}

std::optional<Stall> StopRule::stall() const {
  return std::isfinite(stall_.lowest) ? std::optional(stall_) : std::nullopt;
}

void StopRule::resume(const std::optional<Stall>& stall) {
  if (!stall) return;
  stall_ = *stall;
  cursor_.set_peak_rate(stall_.rate);
}

}  // namespace sprintnn
