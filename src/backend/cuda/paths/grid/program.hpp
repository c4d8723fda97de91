// A network that starts with a hash grid. The grid has kernels of its own, and between them the rest of the
// network runs on whichever path bids best for it. Fetching and adding to scattered entries needs many warps
// to hide its latency, where the fused kernels have few, and owners need the shared memory that those fill.
#pragma once

#include <functional>
#include <memory>

#include "backend/cuda/kernels/grid/arguments.hpp"
#include "backend/cuda/paths/grid/source.hpp"
#include "backend/cuda/paths/program.hpp"
#include "divergence/grid_mapping.hpp"

namespace sprintnn::cuda::grid {

class GridProgram final : public Program {
 public:
  using MakeProgram = std::function<std::unique_ptr<Program>(const Workspace&)>;

  /// `plan` and `make_rest` are for the layers after the grid.
  GridProgram(const Workspace& workspace, Plan plan, const Passes& passes, const MakeProgram& make_rest);

  void load_weights() override;
  void launch(const Job& job) override;
  [[nodiscard]] std::vector<std::string> notes() const override;

  void map_points(const divergence::PointSample& points,
                  const divergence::ForcedGridMapping& forced) override;

  void clear_losses() override { rest_->clear_losses(); }
  double total_loss() override { return rest_->total_loss(); }
  [[nodiscard]] std::vector<int> stamp_groups() const override { return rest_->stamp_groups(); }

 private:
  float* allocate(Index floats);
  void follow_state();
  void start(Handle kernel, Index blocks, int threads = kThreads, int shared_bytes = 0) const;
  [[nodiscard]] Job job_for_rest(const Job& job) const;
  void update_table();

  const GridShape& shape_;
  Passes passes_;
  Workspace rest_workspace_;
  std::unique_ptr<Program> rest_;
  std::optional<Module> module_;
  Handle encode_ = nullptr;
  Handle return_to_points_ = nullptr;
  Handle sort_by_level_ = nullptr;
  Handle sum_in_owners_ = nullptr;
  Handle sum_by_atomics_ = nullptr;
  Handle update_ = nullptr;
  bool starts_early_;
  std::vector<Buffer> memory_;
  Buffer zeros_{workspace_.gpu};
  Buffer ones_{workspace_.gpu};
  Arguments arguments_{};

  divergence::GridMapping mapping_;
  /// The owners' tasks come first.
  Buffer tasks_{workspace_.gpu};
  int owner_tasks_ = 0;
  int atomic_tasks_ = 0;
  int slice_bytes_ = 0;
};

}  // namespace sprintnn::cuda::grid
