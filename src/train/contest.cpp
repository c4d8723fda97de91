#include "train/contest.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "core/stopwatch.hpp"
#include "model/internals.hpp"
#include "train/division.hpp"
#include "train/member_pool.hpp"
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

}  // namespace

Contest::Contest(const TrainingData& data, const TrainOptions& options, const std::vector<RowSplit>& splits,
                 int entrants, SettingsOf settings_of, int finalists)
    : data_(data),
      options_(options),
      splits_(splits),
      settings_of_(std::move(settings_of)),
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
      JobList{entrants * members, [this, members](int id) { return job_of(settings_of_(id / members), id); }},
      [this](const MemberStates& states) { return model_of(std::array{leader(states)}); });
  device_ = choose_device(options.execution, estimated_size());
  divide_among_ranks(data, entrants_.front().jobs.front(), options, device_);
}

MemberJob Contest::job_of(const TrainOptions& settings, int id) const {
  const int member = id % static_cast<int>(members_);
  MemberJob job = make_job(data_, settings, splits_[member], member);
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
  const std::size_t all_jobs = jobs_done_ + jobs.size() + later_jobs + waiting_ * (end - first);
  const std::size_t all_steps =
      steps_done_ + own_steps + later_steps + waiting_ * (own_steps / entrants.size());
  std::vector<std::size_t> steps(jobs.size());
  PoolOptions pool{.device = device_,
                   .required = leads ? end - first : 0,
                   .any_may_diverge = finalists_ > 1,
                   .seconds = seconds,
                   .among_several = several_jobs_,
                   .stop = options_.stop};
  if (options_.on_progress) {
    pool.observer = [&](std::size_t job, Progress progress) {
      steps_done_ += progress.steps_done - std::exchange(steps[job], progress.steps_done);
      progress.steps_done = steps_done_;
      progress.steps = all_steps;
      progress.member = static_cast<int>(jobs_done_ + job + 1);
      progress.members = static_cast<int>(all_jobs);
      journal_->warn_of_failed_save();
      options_.on_progress(progress);
    };
  }
  stopped_ = !run_members(data_, jobs, pool, *journal_);
  journal_->end_round(stopped_);
  report_traffic(device_, options_);
  const MemberStates& states = journal_->states();
  if (stopped_) {
    entrants_ = {leader(states)};
    return;
  }
  jobs_done_ += jobs.size();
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

FittedModel Contest::model_of(std::span<const Entrant> entrants) const {
  std::vector<Member> members;
  for (const Entrant& entrant : entrants) {
    for (std::size_t i = 0; i < entrant.jobs.size(); ++i)
      members.push_back({entrant.jobs[i].network, entrant.results[i]->parameters});
  }
  return data_.model_of(std::move(members));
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
  return scored.rows.empty() ? 0
                             : ranking_loss(data_.loss, data_.targets, data_.encoded, data_.weights, scored);
}

std::optional<Metrics> Contest::metrics_of(const ScoredRows& scored) const {
  if (scored.rows.empty()) return std::nullopt;
  return measure(data_.targets, data_.table, data_.encoded, scored);
}

TrainResult Contest::result(std::size_t winners) const {
  const Table& table = data_.table;
  std::vector<TrainedMember> members;
  std::size_t steps = 0;
  double loss = 0;
  for (const Entrant& entrant : standings().first(winners)) {
    for (std::size_t i = 0; i < entrant.jobs.size(); ++i) {
      const auto& [job, trained] = members.emplace_back(TrainedMember{entrant.jobs[i], *entrant.results[i]});
      steps += journal_->states().at(job.id).steps_done;
      loss += trained.kept.loss / static_cast<double>(winners * entrant.jobs.size());
    }
  }
  const ScoredRows scored = held_out(standings().first(winners));
  const auto& [job, trained] = members.front();
  const bool folded = job.rows.training.first > 0;
  return {
      .model = Internals::model(model_of(standings().first(winners))),
      .device = device_.name(),
      .precision = device_.precision,
      .schedule = trained.schedule,
      .rows = static_cast<std::size_t>(folded ? table.rows : job.rows.training.count),
      .steps = steps,
      .epochs = job.epochs,
      .best_epoch = trained.kept.epoch,
      .loss = loss,
      .validation = metrics_of(scored),
      .seconds = 0,
      .settings = entrants_.front().settings,
      .report = options_.report && !stopped_ ? training_report(data_, members, scored, device_.threads) : "",
      .stopped = stopped_};
}

}  // namespace sprintnn
