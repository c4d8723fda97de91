#include "train/contest.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "core/stopwatch.hpp"
#include "train/division.hpp"
#include "train/levenberg_marquardt.hpp"
#include "train/member_run.hpp"
#include "train/settings.hpp"

namespace sprintnn {
namespace {

/// Of the time, if a second round follows.
constexpr double kScreeningShare = 0.6;

constexpr std::size_t kMostCandidates = 64;

/// Entrants are made so many at a time, so that those for which no time is left take no memory.
constexpr std::size_t kWaveOfEntrants = 1000;

}  // namespace

Contest::Contest(const TrainingData& data, const TrainOptions& options, const std::vector<RowSplit>& splits,
                 const ContestRules& rules, SettingsOf settings_of)
    : data_(data),
      options_(options),
      splits_(splits),
      settings_of_(std::move(settings_of)),
      rules_(rules),
      waiting_(rules.entrants),
      members_(splits.size()),
      screened_members_(members_),
      several_jobs_(rules.entrants * members_ > 1) {
  if (rules.entrants > std::max(rules.finalists, 1)) {
    const Index held_out = std::max<Index>(splits.front().held_out.count, 1);
    screened_members_ = std::min<std::size_t>(members_, ceil_div(rules.screening_rows, held_out));
  }
  admit_wave();
  const auto members = static_cast<int>(members_);
  journal_.emplace(
      data, options,
      JobList{contest_jobs() * (refits() ? 2 : 1),
              [this, members](int id) { return job_of(settings_of_(id % contest_jobs() / members), id); }},
      [this](const MemberStates& states) {
        const std::array best{leader(states)};
        return model_of(best, held_out_by(best));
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
  if (const MemberJob& job = entrants_.front().jobs.front(); job.training.optimizer == Optimizer::lm) {
    const Index each = job.network.outputs() + std::ssize(data_.table.derivatives);
    return size_of_lm(count_learned(job.network),
                      job.rows.training.count * each * static_cast<Index>(members_),
                      static_cast<int>(job.schedule.steps));
  }
  size.needs_float32 = needs_float32(entrants_.front().jobs.front().network);
  // The entrants that wait are taken to be like those of the first wave.
  const double waves = 1 + static_cast<double>(waiting_) / static_cast<double>(entrants_.size());
  for (std::size_t i = 0; i < entrants_.size(); ++i) {
    for (const MemberJob& job :
         std::span(entrants_[i].jobs)
             .first(i < std::max<std::size_t>(rules_.finalists, 1) ? members_ : screened_members_)) {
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
    screen(std::span(entrants_).subspan(screened), seconds_left(share));
    screened = entrants_.size();
    if (stopped_ || waiting_ == 0 || on_any_rank(joined_ranks(), seconds && seconds_left(share) <= 0)) break;
  }
  waiting_ = 0;
  if (!stopped_) rank(entrants_);
  std::erase_if(entrants_, [](const Entrant& entrant) { return std::isinf(entrant.loss); });
  for (Entrant& entrant : entrants_) entrant.screening = metrics_of(held_out_by({&entrant, 1}));
  if (stopped_) return;
  if (two_rounds && rules_.finalists == 0) return deal_other_folds();
  if (two_rounds) run_finalists(seconds_left(1));
  if (!stopped_) choose_winners();
}

void Contest::screen(std::span<Entrant> entrants, std::optional<double> seconds) {
  // What later waves and the second round add to the totals is a guess until they start.
  const std::size_t later = waiting_ * screened_members_ +
                            std::max<std::size_t>(rules_.finalists, 1) * (members_ - screened_members_);
  run_round(entrants, [&](std::size_t /*entrant*/, std::size_t member) { return member < screened_members_; },
            entrants.data() == entrants_.data(), seconds,
            {later, later * entrants.front().jobs.front().schedule.steps});
}

void Contest::run_finalists(std::optional<double> seconds) {
  // A poorer setting that errs on other rows adds more to a blend than a second one like the best.
  const std::vector<Pick> picks = picks_among(entrants_.size(), rules_.finalists, Repeats::no);
  std::vector<int> numbers;
  numbers.reserve(picks.size());
  for (const Pick& pick : picks) numbers.push_back(entrants_[pick.candidate].number);
  std::ranges::stable_partition(
      entrants_, [&](const Entrant& own) { return std::ranges::count(numbers, own.number) > 0; });
  const std::span<Entrant> finalists = std::span(entrants_).first(picks.size());
  run_round(finalists,
            [&](std::size_t /*entrant*/, std::size_t member) { return member >= screened_members_; }, true,
            seconds, {});
  if (!stopped_) rank(finalists);
}

void Contest::deal_other_folds() {
  const std::vector<Pick> picks =
      picks_among(entrants_.size(), members_ - screened_members_, Repeats::allowed);
  for (const Pick& pick : picks) entrants_[pick.candidate].in_model = true;
  run_round(entrants_,
            [&](std::size_t entrant, std::size_t member) {
              return member >= screened_members_ && picks[member - screened_members_].candidate == entrant;
            },
            true, std::nullopt, {});
}

std::vector<Pick> Contest::picks_among(std::size_t count, std::size_t most, Repeats repeats) const {
  if (count == 1 || most == 1) return std::vector<Pick>(repeats == Repeats::allowed ? most : 1);
  std::vector<ScoredRows> candidates;
  // A long search has far more entrants than could improve a blend.
  for (const Entrant& entrant : standings().first(std::min(count, kMostCandidates)))
    candidates.push_back(held_out_by({&entrant, 1}));
  return greedy_picks(data_, candidates, most, repeats, device_.threads);
}

void Contest::choose_winners() {
  const std::size_t complete = std::ranges::find_if_not(entrants_, &Entrant::is_complete) - entrants_.begin();
  const std::vector<Pick> picks = picks_among(complete, rules_.most_winners, Repeats::no);
  for (const Pick& pick : std::span(picks.begin(), std::ranges::min_element(picks, {}, &Pick::loss) + 1))
    entrants_[pick.candidate].in_model = true;
}

void Contest::run_round(std::span<Entrant> entrants,
                        const std::function<bool(std::size_t, std::size_t)>& wanted, bool required,
                        std::optional<double> seconds, Work later) {
  std::vector<MemberJob> jobs;
  std::size_t leading = 0;
  for (std::size_t i = 0; i < entrants.size(); ++i) {
    for (std::size_t member = 0; member < members_; ++member) {
      if (wanted(i, member)) jobs.push_back(entrants[i].jobs[member]);
    }
    if (i == 0 && required) leading = jobs.size();
  }
  if (refits()) later = {later.jobs + members_, later.steps + members_ * jobs.front().schedule.steps};
  run_pool(jobs,
           {.device = device_,
            .required = leading,
            .any_may_diverge = rules_.most_winners > 1,
            .seconds = seconds},
           later);
  const MemberStates& states = journal_->states();
  if (stopped_) {
    entrants_ = {leader(states)};
    return;
  }
  for (std::size_t i = 0; i < entrants.size(); ++i) {
    Entrant& entrant = entrants[i];
    bool failed = false;
    for (std::size_t member = 0; member < members_; ++member) {
      if (!wanted(i, member)) continue;
      const auto found = states.find(entrant.jobs[member].id);
      const bool finished = found != states.end() && found->second.is_finished(entrant.jobs[member]);
      if (finished) entrant.results[member] = found->second.result;
      failed = failed || !finished;
    }
    entrant.loss = failed ? HUGE_VAL : loss_of(held_out_by({&entrant, 1}));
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
      progress.settings = rules_.entrants;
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

void Contest::rank(std::span<Entrant> entrants) {
  std::ranges::stable_sort(entrants, {}, &Entrant::loss);
  if (!std::isinf(entrants.front().loss)) return;
  const auto rate_of = [](const Entrant& entrant) { return entrant.jobs.front().schedule.peak_rate; };
  fail<DivergenceError>("Diverged: the loss grew without bound in every trial that was left. {}",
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
  Entrant chosen{
      .number = best.number, .settings = best.settings, .jobs = {}, .results = {}, .in_model = true};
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

double Contest::loss_of(const ScoredRows& scored) const {
  return scored.rows.empty() ? 0 : score_for_ranking(data_, scored);
}

std::optional<Metrics> Contest::metrics_of(const ScoredRows& scored) const {
  if (scored.rows.empty()) return std::nullopt;
  return measure(data_.targets, data_.table, data_.encoded, scored);
}

}  // namespace sprintnn
