#pragma once

#include <optional>
#include <vector>

#include "backend/cuda/cublas.hpp"
#include "backend/cuda/layered_source.hpp"
#include "backend/cuda/program.hpp"
#include "plan/plan.hpp"

namespace sprintnn::cuda {

/// Runs a graph one kernel after another, with its products in cuBLASLt. It takes any shape.
class LayeredProgram final : public Program {
 public:
  /// `training` is empty for a prediction graph, which may then be given any number of rows.
  LayeredProgram(const Workspace& workspace, KernelGraph graph, const std::optional<Training>& training);

  void load_weights() override;
  double train(const RowList& rows, std::span<const StepValues> values) override;
  void predict(const RowList& rows, float* outputs) override;
  [[nodiscard]] std::string schedule() const override { return "sequential"; }

 private:
  /// One of the graph's kernels: a product into the scratch sums, if it has one, and then a routine of ours.
  struct Launch {
    std::optional<MatrixProduct> product;
    Handle routine;
    DeviceMatrix sums;
  };

  DeviceMatrix allocate(Index rows, Index columns, bool operand);
  [[nodiscard]] Launch prepare(KernelId id) const;
  void run(const RowList& rows, Index first, const StepValues& step, float* outputs) const;

  const Workspace& workspace_;
  KernelGraph graph_;
  Index batch_;
  int padded_rows_;
  float label_smoothing_;
  LayeredSource source_;
  Module module_;
  Cublas cublas_;
  std::vector<Buffer> memory_;
  std::vector<DeviceMatrix> tensors_;
  std::vector<DeviceMatrix> weights_;  ///< By layer.
  Buffer sums_;
  Buffer losses_;
  std::vector<double> host_losses_;
  std::vector<Launch> launches_;
};

}  // namespace sprintnn::cuda
