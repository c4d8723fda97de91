// Runs member jobs through their epochs.
#pragma once

#include <functional>
#include <string>

#include "train/member.hpp"

namespace sprintnn {

struct MemberTask {
  const MemberJob& job;
  std::optional<MemberState> from;
  /// Whether its divergence is an error. Otherwise it is given up.
  bool required = true;
  /// Returns whether to go on. `snapshot` costs a copy of the optimiser's state.
  std::function<bool(const Progress&, const std::function<MemberState()>& snapshot)> observe;
  std::function<void(MemberResult)> finish;
};

/// The remedy for a run that has diverged at this learning rate.
std::string lower_rate_advice(double rate);

/// If `together`, the jobs must all pass `trains_together` and `share_an_engine`; otherwise there is one.
/// Throws `DivergenceError`, and whatever the tasks' functions throw.
void train_members(const TrainingData& data, std::span<MemberTask> tasks, const ChosenDevice& device,
                   bool together);

}  // namespace sprintnn
