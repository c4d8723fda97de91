// From a contest's winners to the model and what is said about it.
#include <algorithm>

#include "model/internals.hpp"
#include "model/metrics_text.hpp"
#include "train/contest.hpp"
#include "train/training_report.hpp"

namespace sprintnn {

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

FittedModel Contest::model_of(std::span<const Entrant> entrants, const ScoredRows& scored) const {
  std::vector<Member> members;
  for (const auto& [job, result] : members_of(entrants)) members.push_back({job.network, result.parameters});
  FittedModel model = data_.model_of(std::move(members));
  model.targets.errors = error_profiles(data_, scored);
  return model;
}

TrainResult Contest::finish() {
  std::vector<Entrant> validated;
  std::ranges::copy_if(entrants_, std::back_inserter(validated), &Entrant::in_model);
  const std::optional<std::vector<Entrant>> refitted =
      refits() && !stopped_ ? refit(validated) : std::nullopt;
  const std::vector<Entrant>& saved = refitted ? *refitted : validated;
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
  const ScoredRows scored = held_out_by(validated);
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
                     .tried_settings = rules_.entrants,
                     .gpu_passed_over = device_.passed_over};
  for (const Entrant& winner : saved)
    result.blend.push_back({winner.number + 1, winner.settings, members_of({&winner, 1}).size()});
  if (stopped_) return result;
  if (result.validation && options_.on_note) {
    if (const auto warning = baseline_warning(*result.validation, data_.targets.classes))
      options_.on_note(for_caller(*warning));
  }
  if (options_.report) {
    const std::vector<TrainedMember> judged = members_of(validated);
    result.importances = permutation_importance(data_, judged, device_.threads);
    result.report = training_report(data_, judged, scored, result.importances);
  }
  return result;
}

}  // namespace sprintnn
