// Asks every path for its offer, and plans the step on the best. Pure host code.
#pragma once

#include <optional>

#include "backend/cuda/paths/grid/source.hpp"
#include "backend/cuda/paths/path.hpp"

namespace sprintnn::cuda {

struct PathRequest {
  Schedule schedule = Schedule::automatic;
  /// Tests name a path. It must then run the step, and under exactly that schedule.
  std::optional<PathKind> required = {};
  /// A captured stream takes plain launches, and no graph of ours.
  bool may_be_captured = false;
};

/// Those of a GPU that has started. `any_kernel` needs no resources, and serves to ask how many blocks fit.
DeviceFacts facts_of(const Gpu& gpu, Handle any_kernel, Precision precision);

/// The quickest offer that has the schedule. If none has, it is that of the `graph` schedule, or else of any.
/// Empty if no path, or not the required one, bids for the graph.
std::optional<Offer> best_offer(const KernelGraph& graph, const DeviceFacts& device,
                                const PathRequest& request);

/// Plans the step on the path of `best_offer`. Throws `std::logic_error` if there is none.
PlannedStep plan_step(const StepLowering& step, const DeviceFacts& device, const PathRequest& request);

/// A sentence on each fused kernel for one network, for a step that has `taken` another path's offer.
std::vector<std::string> why_not_fused(const KernelGraph& graph, const DeviceFacts& device,
                                       const Offer& taken);

/// These give the steps that paths bid for. A hash grid has kernels of its own, so of a network that starts
/// with one they are the rest, which stores the gradient by the grid's outputs.
StepLowering training_step(const StepGraphs& network, Training training);
inline StepLowering training_step(const EngineSpec& spec) {
  return training_step(spec.network, spec.training.value());
}
StepLowering prediction_step(const EngineSpec& spec, Index rows);

grid::Passes grid_passes(const Training& training);

/// Loads such a step, and around it the workspace's grid, if there is one.
std::unique_ptr<Program> load_program(const Workspace& workspace, PlannedStep planned, grid::Passes passes);

}  // namespace sprintnn::cuda
