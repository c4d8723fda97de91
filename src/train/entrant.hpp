// One setting of a contest, with its members.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "sprintnn/train.hpp"
#include "train/importance.hpp"
#include "train/member.hpp"

namespace sprintnn {

struct Entrant {
  int number = 0;  ///< Its place among the settings, from 0.
  TrainOptions settings;
  /// One for each member; a result is empty until its job has succeeded.
  std::vector<MemberJob> jobs;
  std::vector<std::optional<MemberResult>> results;
  /// On the rows that its finished members held out, by which it is ranked. Infinite if it has failed.
  double loss = 0;
  std::optional<Metrics> screening = {};
  bool in_model = false;

  [[nodiscard]] bool is_complete() const;
};

/// Those that have finished.
std::vector<TrainedMember> members_of(std::span<const Entrant> entrants);

/// The mean of these entrants' predictions for the rows that their members held out.
ScoredRows held_out_by(std::span<const Entrant> entrants);

/// In the order of the caller's rows, and in the targets' own units.
HeldOutPredictions in_callers_order(const TrainingData& data, const ScoredRows& scored);

}  // namespace sprintnn
