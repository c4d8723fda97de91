// Runs the sums over the ranks of a plan from shared_step.hpp.
#pragma once

#include <map>

#include "backend/cuda/paths/tiled/shared_step.hpp"
#include "backend/cuda/paths/tiled/task_table.hpp"
#include "backend/cuda/runtime/transport.hpp"

namespace sprintnn::cuda {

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
  /// What this rank adds to a message, and where.
  struct Term {
    std::size_t message;
    const float* parts;
    int count;
    std::span<float> place;
  };

  const Workspace& workspace_;
  int first_row_tile_;
  Module module_;
  std::vector<GradientMessage> messages_;
  std::map<int, Term> terms_;  ///< By layer.
  /// Zero outside this rank's share.
  Buffer embedding_deltas_;
  std::unique_ptr<Transport> transport_;
};

}  // namespace sprintnn::cuda
