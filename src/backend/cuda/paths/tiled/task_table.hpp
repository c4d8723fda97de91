#pragma once

#include "backend/cuda/kernels/tiled/arguments.hpp"
#include "backend/cuda/paths/packed_weights.hpp"
#include "backend/cuda/paths/tiled/source.hpp"

namespace sprintnn::cuda::tiled {

/// A plan on the device: its stored tensors, and the tables that `run_tasks` reads.
class TaskTable {
 public:
  TaskTable(const Workspace& workspace, const Plan& plan, const Routines& routines, const Module& module,
            const PackedWeights& weights);

  /// Sets the job for the launches that follow.
  void set_job(const Job& job);
  void set_first_step(int step);
  void reset_progress() { progress_.fill(0); }

  [[nodiscard]] const StoredTensor& tensor(TensorId id) const { return tensors_[id]; }
  /// Lacks only the losses, and which tasks and step to run.
  [[nodiscard]] const Arguments& arguments() const { return arguments_; }

 private:
  void allocate_tensors();
  [[nodiscard]] KernelArguments describe(KernelId id, const PackedWeights& weights) const;
  void upload_tasks();

  const Workspace& workspace_;
  const Plan& plan_;
  Handle write_job_;
  std::vector<Buffer> memory_;
  std::vector<StoredTensor> tensors_;
  Arguments arguments_{};
  Job host_job_{};
  Buffer job_{workspace_.gpu, sizeof(Job)};
  Buffer kernels_{workspace_.gpu};
  Buffer tasks_{workspace_.gpu};
  Buffer starts_{workspace_.gpu};
  Buffer waits_{workspace_.gpu};
  Buffer progress_{workspace_.gpu};
};

}  // namespace sprintnn::cuda::tiled
