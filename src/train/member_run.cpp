#include "train/member_run.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "core/finite.hpp"
#include "core/memory.hpp"
#include "core/parallel.hpp"
#include "train/category_statistics.hpp"
#include "train/epoch_runner.hpp"
#include "train/lbfgs_engine.hpp"
#include "train/lm_engine.hpp"
#include "train/stop_rule.hpp"

namespace sprintnn {
namespace {

/// Targets are scaled, so a sane loss is near 1. Adam can hold one far above this without ever overflowing.
/// An outlier that a robust scaling leaves large adds to it.
constexpr double kDivergedLoss = 1e4;

/// About a tenth of a second.
constexpr double kMultiplyAddsPerCall = 4e9;

/// One member's record of its epochs. After each call to the engine come `end_call`, `score` and `conclude`.
class MemberRun {
 public:
  MemberRun(const TrainingData& data, MemberTask& task, Engine& engine, std::size_t place,
            EpochCursor& cursor)
      : data_(data), task_(task), job_(task.job), engine_(engine), place_(place), cursor_(cursor) {
    if (std::optional<MemberState> from = std::exchange(task.from, {})) {
      for (int part = 0; part < kStateParts; ++part)
        engine.write_member(place, static_cast<State>(part), from->engine[part]);
      cursor.resume(from->steps_done, from->epoch_loss);
      result_ = std::move(from->result);
      lowest_ = from->lowest;
      stop_rule_.resume(from->stall);
    } else if (!job_.first_weights.empty()) {
      engine.write_member(place, State::weights, job_.first_weights);
    } else {
      std::vector<float> parameters = initial_parameters(job_.network, job_.schedule.seed);
      fill_statistics(data, job_, parameters);
      engine.write_member(place, State::weights, parameters);
    }
    result_.schedule = engine.plan().schedule;
  }

  /// Validation may look at any epoch, and the result gives the loss of the kept one alone.
  [[nodiscard]] Index most_epochs() const {
    if (!running_) return 0;
    if (stop_rule_.is_watching()) return 1;
    const int next_stop = cursor_.epochs_done() < job_.epoch_to_keep ? job_.epoch_to_keep : job_.epochs;
    return job_.rows.held_out.count > 0 ? 1 : std::max<Index>(1, next_stop - cursor_.epochs_done() - 1);
  }

  [[nodiscard]] Index steps_left() const { return job_.schedule.steps - cursor_.steps_done(); }

  /// Returns the rows to predict.
  RowOrder end_call(std::optional<double> epoch_loss) {
    const bool ended = epoch_loss.has_value();
    const Index done = cursor_.epochs_done();
    is_scored_ = ended && (done == 1 || (job_.epochs - done) % job_.epochs_per_check == 0);
    progress_ = {.epoch = static_cast<int>(cursor_.epochs_begun()),
                 .epochs = job_.epochs,
                 .steps_done = static_cast<std::size_t>(cursor_.steps_done()),
                 .steps = static_cast<std::size_t>(job_.schedule.steps),
                 .epoch_ended = ended,
                 .loss = ended ? *epoch_loss : cursor_.loss_so_far()};
    diverged_ = ended && !(*epoch_loss < diverged_loss_);
    return is_scored_ && !diverged_ ? job_.rows.held_out : RowOrder();
  }

  /// Touches nothing that members share.
  void score(std::span<const float> outputs) {
    const RowOrder& rows = job_.rows.held_out;
    scored_ = decode_rows(data_.targets, rows, outputs);
    diverged_ = !all_finite(outputs) || !all_finite(scored_.values);
    if (diverged_) return;
    progress_.validation = figures_of(scored_);
    if (job_.rows.chooses_epoch) score_ = score_validation(data_, scored_, outputs);
  }

  void conclude() {
    try {
      if (diverged_) fail_diverged();
      if (progress_.epoch_ended) end_epoch();
      describe_kept();
      if (cursor_.epochs_done() >= progress_.epochs) fetch_kept_weights();
      running_ = task_.observe(progress_, [this] { return state(); });
    } catch (const DivergenceError&) {
      if (task_.required) throw;
      running_ = false;
    }
    if (!running_ || cursor_.epochs_done() < progress_.epochs) return;
    running_ = false;
    task_.finish(std::move(result_));
  }

 private:
  [[nodiscard]] Metrics figures_of(const ScoredRows& scored) const {
    return measure(data_.targets, data_.table, data_.encoded, scored,
                   data_.metric == Metric::auc ? Figures::all : Figures::means_only);
  }

  void describe_kept() {
    progress_.kept_epoch = result_.kept.epoch;
    if (!progress_.validation || progress_.epoch < progress_.epochs) return;
    progress_.kept_validation =
        result_.kept.epoch == progress_.epochs ? *progress_.validation : figures_of(result_.held_out);
  }

  [[nodiscard]] std::vector<float> finite(std::vector<float> values) const {
    if (!all_finite(values)) fail_diverged();
    return values;
  }

  void fetch_kept_weights() {
    if (kept_weights_) result_.parameters = finite(std::exchange(kept_weights_, {})());
  }

  [[nodiscard]] MemberState state() {
    fetch_kept_weights();
    MemberState state{result_, lowest_, cursor_.steps_done(), cursor_.epoch_loss()};
    for (int part = 0; part < kStateParts; ++part)
      state.engine[part] = finite(engine_.read_member(place_, static_cast<State>(part)));
    state.stall = stop_rule_.stall();
    return state;
  }

  /// Keeps the weights if they are the ones to keep so far.
  void end_epoch() {
    if (!is_scored_) return end_unscored_epoch();
    stop_rule_.end_epoch(progress_, score_);
    EpochRecord record{progress_.epoch, progress_.loss};
    if (progress_.validation) record.error = error_of(*progress_.validation);
    bool keep = progress_.epoch ==
                std::min(job_.epoch_to_keep > 0 ? job_.epoch_to_keep : job_.epochs, progress_.epochs);
    if (score_) {
      keep = !lowest_ || score_->displaces(*lowest_);
      if (!lowest_ || score_->mean < lowest_->mean) lowest_ = score_;
    }
    result_.history.push_back(record);
    if (!keep) return;
    kept_figures_ = progress_.validation;
    kept_weights_ = engine_.keep_weights(place_);
    result_.kept = record;
    result_.held_out = std::move(scored_);
  }

  /// Callers expect figures after every epoch, so they get those of the kept one.
  void end_unscored_epoch() {
    result_.history.push_back({progress_.epoch, progress_.loss});
    if (!kept_figures_) kept_figures_ = figures_of(result_.held_out);
    progress_.validation = kept_figures_;
  }

  [[noreturn]] void fail_diverged() const {
    fail<DivergenceError>("Diverged at epoch {}: the loss grew without bound. {}", progress_.epoch,
                          lower_rate_advice(job_.schedule.peak_rate));
  }

  const TrainingData& data_;
  MemberTask& task_;
  const MemberJob& job_;
  Engine& engine_;
  std::size_t place_;
  EpochCursor& cursor_;
  StopRule stop_rule_{job_, engine_, cursor_};
  double diverged_loss_ = kDivergedLoss + 2 * data_.largest_target();
  bool running_ = true;
  std::optional<ValidationScore> lowest_;
  MemberResult result_;
  /// Most kept weights are soon replaced, so they stay on the device until the result needs them.
  std::function<std::vector<float>()> kept_weights_;
  std::optional<Metrics> kept_figures_;
  // Of the last call.
  bool is_scored_ = false;
  Progress progress_;
  bool diverged_ = false;
  ScoredRows scored_;
  std::optional<ValidationScore> score_;
};

std::unique_ptr<Engine> engine_for(const TrainingData& data, std::span<const MemberTask> tasks,
                                   const ChosenDevice& device, bool together) {
  const MemberJob& job = tasks.front().job;
  // At least the weights that are read and the best so far, and the whole state where the host holds it.
  const std::size_t copies =
      device.kind == ChosenDevice::Kind::cuda || device.ranks != nullptr ? 2 : 2 + kStateParts;
  std::size_t parameters = 0;
  for (const MemberTask& task : tasks) parameters += task.job.network.parameter_count();
  require_memory(copies * parameters * sizeof(float));
  EngineSpec spec{job.network, data.inputs.map, job.training, job.rows.held_out.count};
  const std::optional<MemberState>& from = tasks.front().from;
  spec.planned_steps = job.schedule.steps - (from ? from->steps_done : 0);
  if (together) {
    for (const MemberTask& task : tasks) spec.members.emplace_back(task.job.network);
  }
  if (job.training.optimizer == Optimizer::lm) return std::make_unique<LmEngine>(data, job, device);
  if (job.training.optimizer == Optimizer::lbfgs)
    return std::make_unique<LbfgsEngine>(std::move(spec), device, job);
  return make_engine(std::move(spec), device);
}

/// A turn that is half empty takes as long as a full one. So the members that would fill only part of a turn
/// wait, and they are those with the fewest steps left.
void keep_whole_turns(std::span<const MemberRun> runs, std::size_t at_once, std::span<Index> most_epochs) {
  std::vector<std::size_t> running;
  for (std::size_t i = 0; i < runs.size(); ++i) {
    if (most_epochs[i] > 0) running.push_back(i);
  }
  if (running.size() <= at_once) return;
  std::ranges::stable_sort(running, {}, [&](std::size_t i) { return runs[i].steps_left(); });
  for (const std::size_t i : std::span(running).first(running.size() % at_once)) most_epochs[i] = 0;
}

}  // namespace

std::string lower_rate_advice(double rate) {
  return fmt::format("Lower the learning rate from {:g}; try --lr {:g}", rate, std::min(rate / 10, 3e-3));
}

void train_members(const TrainingData& data, std::span<MemberTask> tasks, const ChosenDevice& device,
                   bool together) {
  const std::unique_ptr<Engine> engine = engine_for(data, tasks, device, together);
  engine->bind(data.samples());
  CallPace pace;
  if (const MemberJob& job = tasks.front().job; device.ranks != nullptr) {
    pace = CallPace(static_cast<Index>(std::clamp(
        kMultiplyAddsPerCall * static_cast<double>(job.schedule.steps) / job.multiply_adds(), 1.0, 100.0)));
  }
  std::vector<EpochCursor> cursors;
  for (const MemberTask& task : tasks)
    cursors.emplace_back(task.job.schedule, task.job.rows.training, task.job.training.batch,
                         task.job.shuffle);
  std::vector<MemberRun> runs;
  runs.reserve(tasks.size());
  for (std::size_t i = 0; i < tasks.size(); ++i) runs.emplace_back(data, tasks[i], *engine, i, cursors[i]);

  std::vector<Index> most_epochs(runs.size());
  std::vector<RowOrder> rows(runs.size());
  while (true) {
    std::ranges::transform(runs, most_epochs.begin(), &MemberRun::most_epochs);
    if (std::ranges::max(most_epochs) == 0) return;
    keep_whole_turns(runs, engine->members_at_once(), most_epochs);
    const std::vector<std::optional<double>> ended =
        advance(*engine, cursors, most_epochs, pace, device.threads);
    std::vector<std::size_t> scored;
    for (std::size_t i = 0; i < runs.size(); ++i) {
      rows[i] = most_epochs[i] > 0 ? runs[i].end_call(ended[i]) : RowOrder();
      if (rows[i].count > 0) scored.push_back(i);
    }
    engine->predict_members(rows);
    std::vector<std::span<const float>> outputs(runs.size());
    for (const std::size_t i : scored) outputs[i] = engine->member_outputs(i);
    run_jobs(scored.size(), device.threads,
             [&](std::size_t i) { runs[scored[i]].score(outputs[scored[i]]); });
    for (std::size_t i = 0; i < runs.size(); ++i) {
      if (most_epochs[i] > 0) runs[i].conclude();
    }
  }
}

}  // namespace sprintnn
