#include "train/contest.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/fail.hpp"
#include "core/stopwatch.hpp"
#include "model/internals.hpp"
#include "model/metrics_text.hpp"
#include "train/division.hpp"
#include "train/member_run.hpp"
#include "train/settings.hpp"
#include "train/training_report.hpp"

namespace sprintnn {
namespace {

/// Enough to tell good settings from poor ones.
constexpr Index kScreeningRows = 2500;
/// Of the time, if a second round follows.
constexpr double kScreeningShare = 0.6;

/// Entrants are made so many at a time, so that those for which no time is left take no memory.
constexpr std::size_t kWaveOfEntrants = 1000;

/// In the order of the caller's rows, and in the targets' own units.
HeldOutPredictions in_callers_order(const TrainingData& data, const ScoredRows& scored) {
  std::vector<std::size_t> order(scored.rows.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::size_t i) { return data.origin(scored.rows[i]); });
  const std::size_t columns = data.targets.columns().size();
  HeldOutPredictions predictions;
  for (const std::size_t i : order) {
    predictions.rows.push_back(data.origin(scored.rows[i]));
    for (std::size_t column = 0; column < columns; ++column)
      predictions.values.push_back(scored.values[i * columns + column] + data.targets.offset(column));
  }
  return predictions;
}

std::vector<TrainedMember> members_of(std::span<const Entrant> entrants) {
  std::vector<TrainedMember> members;
  for (const Entrant& entrant : entrants) {
    for (std::size_t i = 0; i < entrant.jobs.size(); ++i)
      members.push_back({entrant.jobs[i], *entrant.results[i]});
  }
  return members;
}

}  // namespace

Contest::Contest(const TrainingData& data, const TrainOptions& options, const std::vector<RowSplit>& splits,
                 int entrants, SettingsOf settings_of, int finalists)
    : data_(data),
      options_(options),
      splits_(splits),
      settings_of_(std::move(settings_of)),
      entrant_count_(entrants),
      waiting_(entrants),
      members_(splits.size()),
      screened_members_(members_),
      finalists_(finalists),
      several_jobs_(entrants * members_ > 1) {
  if (entrants > finalists) {
    const Index held_out = std::max<Index>(splits.front().held_out.count, 1);
    screened_members_ = std::min<std::size_t>(members_, ceil_div(kScreeningRows, held_out));
  }
  admit_wave();
  const auto members = static_cast<int>(members_);
  journal_.emplace(
      data, options,
      JobList{contest_jobs() * (refits() ? 2 : 1),
              [this, members](int id) { return job_of(settings_of_(id % contest_jobs() / members), id); }},
      [this](const MemberStates& states) {
        const std::array best{leader(states)};
        return model_of(best, held_out(best));
      });
  device_ = choose_device(options.execution, estimated_size());
  divide_among_ranks(data, entrants_.front().jobs.front(), options, device_);
}

MemberJob Contest::job_of(const TrainOptions& settings, int id) const {
  const int member = id % static_cast<int>(members_);
  const RowSplit rows = id < contest_jobs() ? splits_[member] : RowSplit{{.count = data_.table.rows}};
  MemberJob job = make_job(data_, settings, rows, member);
  job.id = id;
  return job;
}

void Contest::admit_wave() {
  for (std::size_t i = 0; i < kWaveOfEntrants && waiting_ > 0; ++i, --waiting_) {
    const auto number = static_cast<int>(entrants_.size());
    Entrant& entrant = entrants_.emplace_back(Entrant{number, settings_of_(number), {}, {}});
    for (std::size_t member = 0; member < members_; ++member)
      entrant.jobs.push_back(job_of(entrant.settings, static_cast<int>(number * members_ + member)));
    entrant.results.resize(members_);
  }
}

JobSize Contest::estimated_size() const {
  JobSize size{.training = true, .ranks = several_jobs_ ? nullptr : joined_ranks()};
  // The entrants that wait are taken to be like those of the first wave.
  const double waves = 1 + static_cast<double>(waiting_) / static_cast<double>(entrants_.size());
  for (std::size_t i = 0; i < entrants_.size(); ++i) {
    for (const MemberJob& job :
         std::span(entrants_[i].jobs).first(i < finalists_ ? members_ : screened_members_)) {
      size.multiply_adds += waves * job.multiply_adds();
      size.steps += waves * static_cast<double>(job.schedule.steps);
      size.bytes += waves * data_.table.feature_bytes();
    }
  }
  size.first_engine = [this] {
    const MemberJob& first = entrants_.front().jobs.front();
    EngineSpec spec{first.network, data_.inputs.map, first.training};
    spec.planned_steps = first.schedule.steps;
    for (const Entrant& entrant : entrants_) {
      for (const MemberJob& job : std::span(entrant.jobs).first(several_jobs_ ? screened_members_ : 0))
        spec.members.emplace_back(job.network);
    }
    return spec;
  };
  return size;
}

void Contest::run(std::optional<double> seconds) {
  const Stopwatch stopwatch;
  const bool two_rounds = screened_members_ < members_;
  const auto seconds_left = [&](double share) {
    return seconds ? std::optional(*seconds * share - stopwatch.seconds()) : std::nullopt;
  };
  const double share = two_rounds ? kScreeningShare : 1;
  for (std::size_t screened = 0;; admit_wave()) {
    run_round(std::span(entrants_).subspan(screened), 0, screened_members_, seconds_left(share));
    screened = entrants_.size();
    if (stopped_ || waiting_ == 0 || on_any_rank(joined_ranks(), seconds && seconds_left(share) <= 0)) break;
  }
  waiting_ = 0;
  if (!stopped_) rank(entrants_);
  std::erase_if(entrants_, [](const Entrant& entrant) { return std::isinf(entrant.loss); });
  for (Entrant& entrant : entrants_) entrant.screening = metrics_of(held_out({&entrant, 1}));
  if (!two_rounds || stopped_) return;
  const std::span<Entrant> finalists = std::span(entrants_).first(std::min(finalists_, entrants_.size()));
  run_round(finalists, screened_members_, members_, seconds_left(1));
  if (!stopped_) rank(finalists);
}

void Contest::run_round(std::span<Entrant> entrants, std::size_t first, std::size_t end,
                        std::optional<double> seconds) {
  const bool leads = entrants.data() == entrants_.data();
  std::vector<MemberJob> jobs;
  // What later waves and the second round add to the totals is a guess until they start.
  std::size_t later_jobs = 0;
  std::size_t later_steps = 0;
  std::size_t own_steps = 0;
  for (std::size_t i = 0; i < entrants.size(); ++i) {
    for (std::size_t member = first; member < (i < finalists_ ? members_ : end); ++member) {
      const MemberJob& job = entrants[i].jobs[member];
      if (member < end) jobs.push_back(job);
      later_jobs += member < end ? 0 : 1;
      (member < end ? own_steps : later_steps) += job.schedule.steps;
    }
  }
  if (refits()) {
    later_jobs += members_;
    later_steps += members_ * jobs.front().schedule.steps;
  }
  run_pool(jobs,
           {.device = device_,
            .required = leads ? end - first : 0,
            .any_may_diverge = finalists_ > 1,
            .seconds = seconds},
           {later_jobs + waiting_ * (end - first), later_steps + waiting_ * (own_steps / entrants.size())});
  const MemberStates& states = journal_->states();
  if (stopped_) {
    entrants_ = {leader(states)};
    return;
  }
  std::vector<std::optional<MemberResult>> results(jobs.size());
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    if (const auto found = states.find(jobs[i].id);
        found != states.end() && found->second.is_finished(jobs[i]))
      results[i] = found->second.result;
  }

  for (std::size_t i = 0; i < entrants.size(); ++i) {
    const auto own = std::span(results).subspan(i * (end - first), end - first);
    entrants[i].loss = HUGE_VAL;
    if (!std::ranges::all_of(own, &std::optional<MemberResult>::has_value)) continue;
    std::ranges::move(own, entrants[i].results.begin() + static_cast<std::ptrdiff_t>(first));
    entrants[i].loss = loss_of(held_out(entrants.subspan(i, 1)));
  }
}

void Contest::run_pool(std::span<const MemberJob> jobs, PoolOptions pool, Work later) {
  const std::size_t all_jobs = jobs_done_ + jobs.size() + later.jobs;
  std::size_t all_steps = steps_done_ + later.steps;
  for (const MemberJob& job : jobs) all_steps += job.schedule.steps;
  std::vector<std::size_t> steps(jobs.size());
  pool.among_several = several_jobs_;
  pool.stop = options_.stop;
  if (options_.on_progress) {
    pool.observer = [&](std::size_t job, Progress progress) {
      steps_done_ += progress.steps_done - std::exchange(steps[job], progress.steps_done);
      progress.steps_done = steps_done_;
      progress.steps = all_steps;
      progress.member = static_cast<int>(jobs_done_ + job + 1);
      progress.members = static_cast<int>(all_jobs);
      progress.networks = static_cast<int>(members_);
      progress.network = jobs[job].id % progress.networks + 1;
      progress.settings = entrant_count_;
      progress.setting = jobs[job].id % contest_jobs() / progress.networks + 1;
      progress.refitting = jobs[job].id >= contest_jobs();
      journal_->warn_of_failed_save();
      options_.on_progress(progress);
    };
  }
  stopped_ = !run_members(data_, jobs, pool, *journal_);
  journal_->end_round(stopped_);
  report_traffic(device_, options_);
  jobs_done_ += jobs.size();
}

std::optional<std::vector<Entrant>> Contest::refit(std::span<const Entrant> winners) {
  std::vector<Entrant> again;
  std::vector<MemberJob> jobs;
  for (const Entrant& winner : winners) {
    Entrant& entrant = again.emplace_back(Entrant{winner.number, winner.settings, {}, {}});
    for (const auto& [job, result] : members_of({&winner, 1})) {
      // The kept epoch was judged at its place in the rate's schedule, so the schedule keeps its length.
      jobs.push_back(job_of(winner.settings, contest_jobs() + job.id));
      jobs.back().epoch_to_keep = result.kept.epoch;
      entrant.jobs.push_back(jobs.back());
    }
  }
  run_pool(jobs, {.device = device_, .required = jobs.size()}, {});
  if (stopped_) return std::nullopt;
  for (Entrant& entrant : again) {
    for (const MemberJob& job : entrant.jobs)
      entrant.results.emplace_back(journal_->states().at(job.id).result);
  }
  return again;
}

void Contest::rank(std::span<Entrant> entrants) {
  std::ranges::stable_sort(entrants, {}, &Entrant::loss);
  if (!std::isinf(entrants.front().loss)) return;
  const auto rate_of = [](const Entrant& entrant) { return entrant.jobs.front().schedule.peak_rate; };
  fail<DivergenceError>("Diverged: the loss grew without bound in every trial left in the search. {}",
                        lower_rate_advice(rate_of(*std::ranges::min_element(entrants, {}, rate_of))));
}

Entrant Contest::leader(const MemberStates& states) const {
  // Every entrant's first member holds out the same rows, so finished ones are compared on those.
  const auto standing = [&](const Entrant& entrant) {
    const auto first = states.find(entrant.jobs.front().id);
    const bool started =
        std::ranges::any_of(entrant.jobs, [&](const MemberJob& job) { return states.contains(job.id); });
    if (first == states.end()) return std::pair(started ? 2 : 3, 0.0);
    const MemberState& state = first->second;
    return state.is_finished(entrant.jobs.front()) ? std::pair(0, loss_of(state.result.held_out))
                                                   : std::pair(1, -static_cast<double>(state.steps_done));
  };
  const Entrant& best = *std::ranges::min_element(entrants_, {}, standing);
  Entrant chosen{best.number, best.settings, {}, {}};
  for (const bool finished : {true, false}) {
    for (const MemberJob& job : best.jobs) {
      const auto found = states.find(job.id);
      if (found == states.end() || found->second.is_finished(job) != finished) continue;
      chosen.jobs.push_back(job);
      chosen.results.emplace_back(found->second.best());
    }
    if (!chosen.jobs.empty()) break;
  }
  return chosen;
}

FittedModel Contest::model_of(std::span<const Entrant> entrants, const ScoredRows& scored) const {
  std::vector<Member> members;
  for (const auto& [job, result] : members_of(entrants)) members.push_back({job.network, result.parameters});
  FittedModel model = data_.model_of(std::move(members));
  model.targets.errors = error_profiles(data_, scored);
  return model;
}

ScoredRows Contest::held_out(std::span<const Entrant> entrants) {
  std::vector<const ScoredRows*> parts;
  for (const Entrant& entrant : entrants) {
    for (const std::optional<MemberResult>& result : entrant.results) {
      if (result) parts.push_back(&result->held_out);
    }
  }
  return average(parts);
}

double Contest::loss_of(const ScoredRows& scored) const {
  return scored.rows.empty() ? 0 : score_for_ranking(data_, scored);
}

std::optional<Metrics> Contest::metrics_of(const ScoredRows& scored) const {
  if (scored.rows.empty()) return std::nullopt;
  return measure(data_.targets, data_.table, data_.encoded, scored);
}

TrainResult Contest::finish(std::size_t winners) {
  const std::span<const Entrant> validated = standings().first(winners);
  const std::optional<std::vector<Entrant>> refitted =
      refits() && !stopped_ ? refit(validated) : std::nullopt;
  const std::span<const Entrant> saved = refitted ? std::span<const Entrant>(*refitted) : validated;
  const std::vector<TrainedMember> members = members_of(saved);
  std::size_t steps = 0;
  double loss = 0;
  for (const auto& [job, trained] : members) {
    const MemberState& state = journal_->states().at(job.id);
    // The journal counts all the planned steps, even of a member that converged before their end.
    steps +=
        state.is_finished(job) ? trained.history.back().epoch * job.schedule.epoch_steps : state.steps_done;
    loss += trained.kept.loss / static_cast<double>(members.size());
  }
  const ScoredRows scored = held_out(validated);
  const auto& [job, trained] = members.front();
  const bool folded = job.rows.training.first > 0;
  TrainResult result{.model = Internals::model(model_of(saved, scored)),
                     .device = device_.name(),
                     .precision = device_.precision,
                     .schedule = trained.schedule,
                     .rows = static_cast<std::size_t>(folded ? data_.table.rows : job.rows.training.count),
                     .steps = steps,
                     .epochs = stopped_ ? job.epochs : trained.history.back().epoch,
                     .best_epoch = trained.kept.epoch,
                     .loss = loss,
                     .validation = metrics_of(scored),
                     .seconds = 0,
                     .settings = validated.front().settings,
                     .report = {},
                     .stopped = stopped_,
                     .held_out = in_callers_order(data_, scored),
                     .setting = validated.front().number + 1,
                     .gpu_passed_over = device_.passed_over};
  if (stopped_) return result;
  if (result.validation && options_.on_note) {
    if (const auto warning = baseline_warning(*result.validation, data_.targets.classes))
      options_.on_note(*warning);
  }
  if (options_.report) {
    const std::vector<TrainedMember> judged = members_of(validated);
    result.importances = permutation_importance(data_, judged, device_.threads);
    result.report = training_report(data_, judged, scored, result.importances);
  }
  return result;
}

}  // namespace sprintnn
