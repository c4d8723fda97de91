// A network that starts with a hash grid. The grid has kernels of its own, and between them the rest of the
// network runs on whichever path bids best for it. A kernel that took all the levels of its rows, as the
// fused ones would, could keep none of them in shared memory.
#pragma once

#include <functional>
#include <memory>

#include "backend/cuda/feed/no_scaling.hpp"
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
  /// Null for kernels that this step does not launch.
  struct Kernels {
    Handle round_table;
    Handle gather;
    Handle look_up_on_chip;
    Handle look_up_in_place;
    Handle split_into_pairs;
    Handle return_to_points;
    Handle sum_in_owners;
    Handle sum_by_atomics;
    Handle update;
  };

  template <class T>
  T* allocate(Index count);
  void find_kernels();
  void allocate_batch();
  void follow_state();
  [[nodiscard]] divergence::GridUsage usage() const;
  void start(Handle kernel, Index blocks, int threads = kThreads, int shared_bytes = 0) const;
  void start_on_levels(Handle kernel, unsigned levels, int parts, int threads = kThreads,
                       int shared_bytes = 0);
  [[nodiscard]] Job job_for_rest(const Job& job) const;
  void look_up();
  void update_table();

  const GridShape& shape_;
  Passes passes_;
  Workspace rest_workspace_;
  std::unique_ptr<Program> rest_;
  std::optional<Module> module_;
  Kernels kernels_{};
  bool starts_early_ = workspace_.starts_early();
  std::vector<Buffer> memory_;
  NoScaling unscaled_{workspace_.gpu, shape_.outputs()};
  Arguments arguments_{};

  /// So many of the coarsest levels are looked up in shared memory.
  int levels_on_chip_ = 0;
  bool shuffles_ = false;
  Buffer tasks_{workspace_.gpu};
  Buffer task_starts_{workspace_.gpu};
  int owners_ = 0;
  int slice_bytes_ = 0;
};

}  // namespace sprintnn::cuda::grid
