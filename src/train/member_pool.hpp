// Runs a list of member jobs on one device.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "train/journal.hpp"

namespace sprintnn {

struct PoolOptions {
  ChosenDevice device;
  /// The first jobs, which run whatever the time. Any other is given up if it diverges or time runs out.
  std::size_t required = 0;
  /// Gives up a required job too if it diverges, which is otherwise an error.
  bool any_may_diverge = false;
  std::optional<double> seconds = {};
  /// Whether the whole training has several jobs. That, and not the length of this list, decides on the GPU's
  /// kernel, so that resuming or dealing the jobs out changes no bit.
  bool among_several = false;
  /// Once it is set, the running jobs are recorded as they stand, and no more start.
  const std::atomic<bool>* stop = nullptr;
  /// Called on the calling thread, with a job's place in the list. If it throws, every job stops.
  std::function<void(std::size_t, const Progress&)> observer = {};
};

/// CPU threads each take whole jobs, which wastes less than sharing a step; a GPU takes small ones
/// together. A result does not depend on the other jobs or on the threads. Several ranks deal the jobs out,
/// unless the device shares each batch among them. Each job starts from its state in the journal and ends
/// there, on every rank. Returns false if it was stopped.
bool run_members(const TrainingData& data, std::span<const MemberJob> jobs, const PoolOptions& options,
                 Journal& journal);

}  // namespace sprintnn
