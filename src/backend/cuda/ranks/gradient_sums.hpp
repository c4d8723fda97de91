// What the tiled path needs in order to train on one rank's share of every batch.
#pragma once

#include <map>

#include "backend/cuda/ranks/transport.hpp"
#include "backend/cuda/tiled/task_table.hpp"

namespace sprintnn::cuda {

/// Its kernels are launched in order, with each layer's gradient and the start of its sum as early as they
/// can be. The host stays ahead of the GPU in any step that is long enough to be worth sharing.
Plan plan_shared_step(KernelGraph graph, Machine machine);

/// Whether `GradientSums` runs it, and no tile routine.
bool is_sum_over_ranks(const Kernel& kernel);

Source gradient_sums_source();

class GradientSums {
 public:
  GradientSums(const Workspace& workspace, const Plan& plan, const tiled::TaskTable& table);

  /// Where this rank's share starts. Shares are whole tiles, since a part of one would cost as much.
  [[nodiscard]] int first_row_tile() const { return first_row_tile_; }

  /// The first call connects the ranks.
  void run(const Kernel& kernel);
  /// Must precede any wait for the GPU.
  void settle() const { transport_->settle(); }

 private:
  const Workspace& workspace_;
  const Plan& plan_;
  int first_row_tile_;
  Module module_;
  std::vector<GradientMessage> messages_;
  std::map<int, std::size_t> message_of_layer_;
  std::unique_ptr<Transport> transport_;
};

}  // namespace sprintnn::cuda
