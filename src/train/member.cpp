#include "train/member.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "core/finite.hpp"
#include "train/epoch_runner.hpp"

namespace sprintnn {
namespace {

/// Targets are scaled, so a sane loss is near 1. Adam can hold one far above this without ever overflowing.
constexpr double kDivergedLoss = 1e4;

/// About a tenth of a second.
constexpr double kMultiplyAddsPerCall = 4e9;

class MemberRun {
 public:
  MemberRun(const TrainingData& data, const MemberJob& job, const ChosenDevice& device,
            std::optional<MemberState> from)
      : data_(data),
        job_(job),
        engine_(make_engine({.network = job.network,
                             .input_map = data.inputs.map,
                             .training = job.training,
                             .prediction_rows = job.rows.held_out.count,
                             .planned_steps = job.schedule.steps - (from ? from->steps_done : 0)},
                            device)),
        runner_(*engine_, job.schedule, job.rows.training, job.training.batch, job.shuffle) {
    engine_->bind(data.samples());
    if (device.ranks != nullptr) {
      runner_.fix_steps_per_call(static_cast<Index>(std::clamp(
          kMultiplyAddsPerCall * static_cast<double>(job.schedule.steps) / job.multiply_adds(), 1.0, 100.0)));
    }
    if (from) {
      for (int part = 0; part < kStateParts; ++part)
        engine_->write(static_cast<State>(part), from->engine[part]);
      runner_.resume(from->steps_done, from->epoch_loss);
      result_ = std::move(from->result);
      lowest_ = from->lowest;
    } else {
      engine_->write(State::weights, initial_parameters(job.network, job.schedule.seed));
    }
    result_.schedule = engine_->plan().schedule;
  }

  MemberResult run(const MemberObserver& observer) && {
    const std::function<MemberState()> snapshot = [this] { return state(); };
    for (auto epoch = static_cast<int>(runner_.epochs_done()); epoch < job_.epochs;) {
      // Validation looks at every epoch, and the result gives the loss of the last one alone.
      const int most = job_.rows.held_out.count > 0 ? 1 : std::max(1, job_.epochs - epoch - 1);
      const double loss =
          runner_.run_epochs(most, [&](double so_far) { observer(progress(epoch + 1, so_far), snapshot); });
      epoch = static_cast<int>(runner_.epochs_done());
      if (!(loss < kDivergedLoss)) fail_diverged(epoch);
      Progress ended = progress(epoch, loss);
      ended.epoch_ended = true;
      end_epoch(ended);
      observer(ended, snapshot);
    }
    return std::move(result_);
  }

 private:
  [[nodiscard]] MemberState state() const {
    MemberState state{result_, lowest_, runner_.steps_done(), runner_.epoch_loss()};
    for (int part = 0; part < kStateParts; ++part) {
      state.engine[part] = engine_->read(static_cast<State>(part));
      if (!all_finite(state.engine[part])) fail_diverged(static_cast<int>(runner_.epochs_done()) + 1);
    }
    return state;
  }

  /// Scores the held-out rows, and keeps the weights if they are the ones to keep so far.
  void end_epoch(Progress& ended) {
    EpochRecord record{ended.epoch, ended.loss};
    bool keep = ended.epoch == job_.epochs;
    ScoredRows scored;
    if (const RowOrder& rows = job_.rows.held_out; rows.count > 0) {
      engine_->predict(rows);
      const std::span<const float> outputs = engine_->outputs();
      if (!all_finite(outputs)) fail_diverged(ended.epoch);
      scored = decode_rows(data_.targets, rows, outputs);
      ended.validation = measure(data_.targets, data_.table, data_.encoded, scored);
      record.error = error_of(*ended.validation);
      if (job_.rows.chooses_epoch) {
        const ValidationScore score = score_validation(job_.training.loss, data_.samples(), rows, outputs);
        keep = !lowest_ || score.displaces(*lowest_);
        if (!lowest_ || score.mean < lowest_->mean) lowest_ = score;
      }
    }
    result_.history.push_back(record);
    if (!keep) return;
    result_.parameters = engine_->read(State::weights);
    if (!all_finite(result_.parameters)) fail_diverged(ended.epoch);
    result_.kept = record;
    result_.held_out = std::move(scored);
  }

  [[nodiscard]] Progress progress(int epoch, double loss) const {
    return {.epoch = epoch,
            .epochs = job_.epochs,
            .steps_done = static_cast<std::size_t>(runner_.steps_done()),
            .steps = static_cast<std::size_t>(job_.schedule.steps),
            .loss = loss,
            .learning_rate = job_.schedule.rate(runner_.steps_done() - 1)};
  }

  [[noreturn]] void fail_diverged(int epoch) const {
    fail<DivergenceError>(
        "Diverged at epoch {}: the loss grew without bound. Lower the learning rate from {:g}; try --lr {:g}",
        epoch, job_.schedule.peak_rate, std::min(job_.schedule.peak_rate / 10, 3e-3));
  }

  const TrainingData& data_;
  const MemberJob& job_;
  std::unique_ptr<Engine> engine_;
  EpochRunner runner_;
  std::optional<ValidationScore> lowest_;
  MemberResult result_;
};

}  // namespace

double MemberJob::multiply_adds() const {
  constexpr double kPasses = 3;  // Forward, backward, and the weights' gradient.
  return kPasses * static_cast<double>(rows.training.count) * epochs * network.multiply_adds();
}

MemberResult MemberState::best() const {
  MemberResult best = result;
  if (best.parameters.empty()) {
    best.parameters = engine[static_cast<int>(State::weights)];
    if (!best.history.empty()) best.kept = best.history.back();
  }
  return best;
}

MemberResult train_member(const TrainingData& data, const MemberJob& job, const ChosenDevice& device,
                          const MemberObserver& observer, std::optional<MemberState> from) {
  return MemberRun(data, job, device, std::move(from)).run(observer);
}

}  // namespace sprintnn
