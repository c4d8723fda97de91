// Remembers how far each member of a training has come. Since a member is a pure function of its job, that is
// all that a checkpoint needs: a resumed run makes the same choices again, and finds the work done.
#pragma once

#include <filesystem>
#include <functional>
#include <mutex>

#include "core/ranks.hpp"
#include "core/stopwatch.hpp"
#include "formats/model/model_file.hpp"
#include "train/checkpoint_pace.hpp"
#include "train/member_states.hpp"

namespace sprintnn {

/// Those that the checkpoint to resume began with, if there is one. Every rank must call this.
TrainingRules rules_to_follow(const TrainOptions& options);

/// The same for the effort, which is `automatic` without a checkpoint.
Effort effort_to_follow(const TrainOptions& options);

class Journal {
 public:
  /// Makes the model that a checkpoint opens as.
  using BestModel = std::function<FittedModel(const MemberStates&)>;

  /// Throws if the checkpoint to resume, or another rank, has other data or jobs.
  Journal(const TrainingData& data, const TrainOptions& options, JobList jobs, BestModel best);

  /// Any thread may call these three.
  [[nodiscard]] std::optional<MemberState> find(int id) const;
  /// Whether a member that was last recorded so many seconds ago should be recorded again.
  [[nodiscard]] bool is_due(double seconds, bool epoch_ended) const;
  /// Writes the checkpoint too, if it is time.
  void record(int id, MemberState state);

  /// Gives every rank what the others have recorded. Rank 0 writes the checkpoint, which therefore gains the
  /// other ranks' networks only when a round ends.
  void exchange(Ranks& ranks);
  /// Writes the checkpoint if the run was stopped, or can spare the time.
  void end_round(bool stopped);
  /// Tells the caller, once, that a checkpoint could not be written. Only the calling thread may do so.
  void warn_of_failed_save();
  [[nodiscard]] const MemberStates& states() const { return states_; }

 private:
  void resume();
  /// Writes the checkpoint, if there is one and it is out of date. A failure is only noted, since the
  /// model is worth more than its checkpoint.
  void save();
  void check_ranks(Ranks& ranks) const;

  const TrainingData& data_;
  const TrainOptions& options_;
  JobList jobs_;
  BestModel best_;
  bool writes_;
  std::string data_fingerprint_;
  std::string settings_fingerprint_;

  mutable std::mutex mutex_;
  MemberStates states_;
  std::vector<int> unshared_;
  bool unsaved_ = false;
  std::string save_failure_;
  bool warned_ = false;
  Stopwatch since_start_;
  Stopwatch since_save_;
  CheckpointPace pace_;
};

}  // namespace sprintnn
