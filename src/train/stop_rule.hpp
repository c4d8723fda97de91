// Ends a member's training once it has converged, and lowers an adaptive rate on the way there.
#pragma once

#include <optional>

#include "train/epoch_runner.hpp"
#include "train/full_batch_engine.hpp"
#include "train/member.hpp"
#include "train/stall.hpp"

namespace sprintnn {

class StopRule {
 public:
  /// All three must outlive it.
  StopRule(const MemberJob& job, const Engine& engine, EpochCursor& cursor);

  /// Whether it must see every epoch. Otherwise it does nothing.
  [[nodiscard]] bool is_watching() const { return counts_stalls_ || minimizer_ != nullptr; }

  /// If this epoch is to be the last, it makes `progress` say so. Without a `score`, the training loss
  /// counts.
  void end_epoch(Progress& progress, const std::optional<ValidationScore>& score);

  /// For a checkpoint, and back from one.
  [[nodiscard]] std::optional<Stall> stall() const;
  void resume(const std::optional<Stall>& stall);

 private:
  /// Returns whether the training has stalled for good.
  bool record(double loss);

  const MemberJob& job_;
  EpochCursor& cursor_;
  const FullBatchEngine* minimizer_;
  bool counts_stalls_;
  Stall stall_;
};

}  // namespace sprintnn
