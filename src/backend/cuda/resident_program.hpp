#pragma once

#include <optional>
#include <vector>

#include "backend/cuda/program.hpp"
#include "backend/cuda/resident_layout.hpp"

namespace sprintnn::cuda {

/// Runs a plan in the resident kernel.
class ResidentProgram final : public Program {
 public:
  /// `training` is empty for a prediction graph.
  ResidentProgram(const Workspace& workspace, const Plan& plan, ResidentLayout layout,
                  const std::optional<Training>& training);

  void load_weights() override;
  double train(const RowList& rows, std::span<const StepValues> values) override;
  void predict(const RowList& rows, float* outputs) override;
  [[nodiscard]] std::string schedule() const override { return "fused"; }

 private:
  void upload_tasks(const Plan& plan);
  [[nodiscard]] Patch describe(const TileTask& task, const KernelGraph& graph) const;

  const Workspace& workspace_;
  ResidentLayout layout_;
  Module module_;
  Handle kernel_;
  Grid grid_;
  ResidentArguments arguments_{};
  Buffer packed_weights_;
  Buffer workers_{workspace_.gpu};
  Buffer patches_{workspace_.gpu};
  Buffer published_{workspace_.gpu};
  Buffer values_{workspace_.gpu};
  Buffer counters_{workspace_.gpu};
  Buffer losses_{workspace_.gpu};
  std::vector<double> host_losses_;
};

}  // namespace sprintnn::cuda
