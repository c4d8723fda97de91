// One network's training, as a pure function of the data and a job. Jobs share nothing, so they may run in
// any order and place.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "devices/devices.hpp"
#include "model/metrics.hpp"
#include "net/network.hpp"
#include "step/optimizer_schedule.hpp"
#include "train/stall.hpp"
#include "train/training_data.hpp"
#include "train/validation.hpp"

namespace sprintnn {

/// The rows that a member learns from, and those that it is scored on. Neither is shuffled.
struct RowSplit {
  RowOrder training;
  RowOrder held_out = {};
  /// Whether the held-out rows choose the epoch to keep. Otherwise it is the last.
  bool chooses_epoch = false;
};

struct MemberJob {
  Network network;
  Training training;
  /// Its seed decides the first weights, the shuffling and the dropout.
  OptimizerSchedule schedule;
  int epochs = 0;
  bool shuffle = true;
  RowSplit rows;
  /// Its place among all the jobs of a training.
  int id = 0;
  /// The epoch to keep unless held-out rows choose one; 0 for the last.
  int epoch_to_keep = 0;
  /// Held-out rows are scored after the first epoch, the last, and every so many before that.
  int epochs_per_check = 1;
  /// Those of a model that is fine-tuned, in place of random ones.
  std::span<const float> first_weights = {};

  /// Of the whole training.
  [[nodiscard]] double multiply_adds() const;
};

/// All the jobs that a training may run. A search may name far more than it has time for, so each is made
/// only when it is asked for.
struct JobList {
  int size = 0;
  std::function<MemberJob(int id)> at;
};

struct EpochRecord {
  int epoch = 0;
  double loss = 0;
  /// On the held-out rows, if there are any: what `error_of` gives.
  std::optional<double> error = {};
};

struct MemberResult {
  /// All three are of the epoch that was kept.
  std::vector<float> parameters;
  EpochRecord kept;
  ScoredRows held_out;
  std::vector<EpochRecord> history;
  Schedule schedule = Schedule::automatic;
};

/// All that is needed to go on with a job.
struct MemberState {
  MemberResult result = {};
  std::optional<ValidationScore> lowest = {};
  Index steps_done = 0;
  double epoch_loss = 0;
  /// By `State`; empty once the job is finished.
  std::array<std::vector<float>, kStateParts> engine = {};
  std::optional<Stall> stall = {};

  [[nodiscard]] bool is_finished(const MemberJob& job) const { return steps_done == job.schedule.steps; }
  /// With the latest weights, if no epoch has been kept yet.
  [[nodiscard]] MemberResult best() const;
};

}  // namespace sprintnn
