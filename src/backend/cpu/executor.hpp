#pragma once

#include <atomic>
#include <vector>

#include "backend/cpu/tile_kernels.hpp"

namespace sprintnn::cpu {

/// Runs a plan on threads, many steps in one OpenMP region. It owns the plan's tensors.
class Executor {
 public:
  explicit Executor(Plan plan);

  /// Runs `batches` batches of `context.order` from position `context.first`. `values` has an entry for each,
  /// or none when predicting. Returns the sum of the losses.
  double run(const StepContext& context, Index batches, std::span<const StepValues> values);

  [[nodiscard]] Index batch() const { return plan_.graph.kernels.front().rows; }

 private:
  /// How many workers have finished a stage, over all steps of the run.
  struct alignas(128) Counter {
    std::atomic<int> finished;
  };

  void run_stage(int stage, int step, int worker, StepContext& context);
  void await(const Wait& wait, int step) const;

  Plan plan_;
  std::vector<TileMatrix> memory_;
  std::vector<std::vector<PlacedTensor>> tensors_;  ///< By worker.
  std::vector<int> busy_workers_;                   ///< By stage.
  std::vector<Counter> counters_;
  std::vector<double> losses_;
  int spins_;
};

}  // namespace sprintnn::cpu
