#pragma once

#include <string>
#include <vector>

#include "backend/cuda/kernels/arguments.hpp"
#include "backend/cuda/kernels/column_pairs.hpp"
#include "backend/cuda/runtime/gpu.hpp"
#include "backend/engine.hpp"

namespace sprintnn::cuda {

/// What the engine lends its programs. It outlives them.
struct Workspace {
  const Gpu& gpu;
  const Shapes& shapes;
  Precision precision;
  DeviceState state;       ///< It may move between launches.
  Ranks* ranks = nullptr;  ///< That share each batch in training, if any do.
  /// Its stream may be captured into another library's graph, whose replays read nothing from the host.
  bool may_be_captured = false;

  /// What `Grid::starts_early` may be.
  [[nodiscard]] bool starts_early() const;
};

/// One way to run a training or a prediction plan on the GPU. It keeps the weights in a form of its own.
class Program {
 public:
  Program(const Workspace& workspace, Plan plan)
      : workspace_(workspace), plan_(std::move(plan)), losses_(workspace.gpu) {}
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  virtual ~Program() = default;

  /// Must follow any change to the workspace's weights that this program did not make.
  virtual void load_weights() = 0;

  /// Returns the sum of the rows' losses.
  double train(const Job& job);
  /// As `train`, and times the tasks of the last step.
  Timeline trace(Job job);
  /// Starts the job. A prediction is one step, of at most the plan's batch.
  virtual void launch(const Job& job) = 0;

  [[nodiscard]] const Plan& plan() const { return plan_; }
  [[nodiscard]] virtual std::vector<std::string> notes() const = 0;

  /// Lets a program with a hash grid choose its mappings for points like these.
  virtual void map_points(const divergence::PointSample& /*points*/,
                          const divergence::ForcedGridMapping& /*forced*/) {}

  /// Only for a program that reads its inputs so.
  virtual void use_pairs(const ColumnPairs& /*pairs*/) {}

  /// The launches between these two add up their rows' losses. The second waits for them.
  virtual void clear_losses() { losses_.fill(0); }
  virtual double total_loss();
  /// The group of each of the stamps that the kernels write. By default there is one for each task.
  [[nodiscard]] virtual std::vector<int> stamp_groups() const;

 protected:
  /// Where the kernels add up the losses; zero at the start of each job.
  double* allocate_losses(Index count);

  const Workspace& workspace_;
  const Plan plan_;

 private:
  Buffer losses_;
  std::vector<double> host_losses_;
};

}  // namespace sprintnn::cuda
