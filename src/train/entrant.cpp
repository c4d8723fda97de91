#include "train/entrant.hpp"

#include <algorithm>
#include <numeric>

namespace sprintnn {

bool Entrant::is_complete() const {
  return std::ranges::all_of(results, &std::optional<MemberResult>::has_value);
}

std::vector<TrainedMember> members_of(std::span<const Entrant> entrants) {
  std::vector<TrainedMember> members;
  for (const Entrant& entrant : entrants) {
    for (std::size_t i = 0; i < entrant.jobs.size(); ++i) {
      if (const std::optional<MemberResult>& result = entrant.results[i])
        members.push_back({entrant.jobs[i], *result});
    }
  }
  return members;
}

ScoredRows held_out_by(std::span<const Entrant> entrants) {
  std::vector<const ScoredRows*> parts;
  for (const TrainedMember& member : members_of(entrants)) parts.push_back(&member.result.held_out);
  return average(parts);
}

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

}  // namespace sprintnn
