#pragma once

#include <vector>

#include "backend/cpu/progress_board.hpp"
#include "backend/cpu/tile_kernels.hpp"

namespace sprintnn::cpu {

/// Runs a plan on threads, many steps in one OpenMP region. It owns the plan's tensors.
class Executor {
 public:
  explicit Executor(Plan plan);
  Executor(const Executor&) = delete;
  Executor& operator=(const Executor&) = delete;

  /// Runs `batches` batches of `context.order` from position `context.first`. `values` has an entry for each,
  /// or none when predicting. Returns the sum of the losses. `timeline` gets the last step's tasks.
  double run(const StepContext& context, Index batches, std::span<const StepValues> values,
             Timeline* timeline = nullptr);

  [[nodiscard]] const Plan& plan() const { return plan_; }

  /// Runs a prediction's plan on the context's rows.
  void predict(const StepContext& context);

 private:
  [[nodiscard]] bool rows_are_independent() const;
  void share_rows(const StepContext& context, Index fewest_tiles);

  Plan plan_;
  ProgressBoard board_;
  std::vector<TileMatrix> memory_;
  std::vector<std::vector<PlacedTensor>> tensors_;  ///< By worker.
  std::vector<double> losses_;
};

}  // namespace sprintnn::cpu
