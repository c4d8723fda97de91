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

[[noreturn]] void fail_all_diverged(std::span<const MemberJob> jobs) {
  const auto rate_of = [](const MemberJob& job) { return job.schedule.peak_rate; };
  const double lowest = rate_of(*std::ranges::min_element(jobs, {}, rate_of));
  fail<DivergenceError>("Diverged: the loss grew without bound in every trial left in the search. {}",
                        lower_rate_advice(lowest));
}

}  // namespace

Contest::Contest(const TrainingData& data, const TrainOptions& options, const std::vector<RowSplit>& splits,
                 const std::vector<TrainOptions>& settings, int finalists)
    : data_(data),
      options_(options),
      members_(splits.size()),
      screened_members_(members_),
      finalists_(finalists),
      several_jobs_(settings.size() * members_ > 1) {
  if (settings.size() > finalists_) {
    const Index held_out = std::max<Index>(splits.front().held_out.count, 1);
    screened_members_ = std::min<std::size_t>(members_, ceil_div(kScreeningRows, held_out));
  }
  JobSize size{.training = true, .ranks = several_jobs_ ? nullptr : joined_ranks()};
  std::vector<MemberJob> jobs;
  for (const TrainOptions& entry : settings) {
    Entrant& entrant = entrants_.emplace_back(Entrant{static_cast<int>(entrants_.size()), entry, {}, {}});
    for (int member = 0; member < std::ssize(splits); ++member) {
      MemberJob& job = entrant.jobs.emplace_back(make_job(data, entry, splits[member], member));
      job.id = static_cast<int>(jobs.size());
      jobs.push_back(job);
      if (entrants_.size() > finalists_ && entrant.jobs.size() > screened_members_) continue;
      size.multiply_adds += job.multiply_adds();
      size.steps += static_cast<double>(job.schedule.steps);
      size.bytes += data.table.feature_bytes();
    }
    entrant.results.resize(members_);
  }
  journal_.emplace(data, options, std::move(jobs),
                   [this](const MemberStates& states) { return model_of(std::array{leader(states)}); });
  device_ = choose_device(options.execution, size);
  divide_among_ranks(data, entrants_.front().jobs.front(), options, device_);
}

void Contest::run(std::optional<double> seconds) {
  const Stopwatch stopwatch;
  const bool two_rounds = screened_members_ < members_;
  run_round(entrants_.size(), 0, screened_members_,
            seconds && two_rounds ? *seconds * kScreeningShare : seconds);
  std::erase_if(entrants_, [](const Entrant& entrant) { return std::isinf(entrant.loss); });
  for (Entrant& entrant : entrants_) entrant.screening = metrics_of(held_out({&entrant, 1}));
  if (!two_rounds || stopped_) return;
  if (seconds) *seconds -= stopwatch.seconds();
  run_round(std::min(finalists_, entrants_.size()), screened_members_, members_, seconds);
}

void Contest::run_round(std::size_t entrants, std::size_t first, std::size_t end,
                        std::optional<double> seconds) {
  std::vector<MemberJob> jobs;
  // The second round's share of the totals is a guess until the first has been ranked.
  std::size_t all_jobs = jobs_done_;
  std::size_t all_steps = steps_done_;
  for (std::size_t i = 0; i < entrants; ++i) {
    for (std::size_t member = first; member < (i < finalists_ ? members_ : end); ++member) {
      if (member < end) jobs.push_back(entrants_[i].jobs[member]);
      ++all_jobs;
      all_steps += entrants_[i].jobs[member].schedule.steps;
    }
  }
  std::vector<std::size_t> steps(jobs.size());
  PoolOptions pool{.device = device_,
                   .required = end - first,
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

  const std::span<Entrant> ranked = std::span(entrants_).first(entrants);
  for (std::size_t i = 0; i < entrants; ++i) {
    const auto own = std::span(results).subspan(i * (end - first), end - first);
    ranked[i].loss = HUGE_VAL;
    if (!std::ranges::all_of(own, &std::optional<MemberResult>::has_value)) continue;
    std::ranges::move(own, ranked[i].results.begin() + static_cast<std::ptrdiff_t>(first));
    ranked[i].loss = loss_of(held_out(ranked.subspan(i, 1)));
  }
  std::ranges::stable_sort(ranked, {}, &Entrant::loss);
  if (std::isinf(ranked.front().loss)) fail_all_diverged(jobs);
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
