#include "backend/cuda/paths/resident/path.hpp"

#include <algorithm>
#include <cmath>

#include "backend/cuda/paths/resident/program.hpp"
#include "backend/cuda/paths/resident/source.hpp"
#include "backend/cuda/paths/step_size.hpp"

namespace sprintnn::cuda::resident {
namespace {

struct ResidentCosts {
  double step;
  double layer;         ///< For each tile of rows that a team takes.
  double weight;        ///< For each tile of weights that a block streams.
  double gradient_row;  ///< For each tile of rows that an owner sums.
  double gradient_product;
};
constexpr CostsByJob<ResidentCosts> kResidentCosts{{{3.0, 0.32, 0.026, 0.038, 0.0092},
                                                    {4.4, 0.37, 0.105, 0.15, 0.021},
                                                    {3.6, 0.27, 0.016, 0, 0},
                                                    {3.8, 0.45, 0.055, 0, 0}}};

/// The arrival of the first weights tells a block that a step may start, so there must be a dense layer.
bool has_routines_for(const KernelGraph& graph) {
  const auto is_known = is_one_of<op::GatherInputs, op::GatherTargets, op::Dense, op::DenseBackward,
                                  op::LossGradient, op::Combine, op::Activate, op::CopyColumns, op::Constant,
                                  op::Normalize, op::NormalizeBackward, op::Update, op::StoreOutputs>;
  return graph.shapes.embeddings.empty() && std::ranges::all_of(graph.kernels, is_known) &&
         std::ranges::any_of(graph.kernels, is_one_of<op::Dense>);
}

/// The team that the planner will choose, by the columns of the first kernel that reads anything.
int team_for(const KernelGraph& graph, const Machine& machine) {
  const auto first =
      std::ranges::find_if(graph.kernels, [](const Kernel& kernel) { return !kernel.reads.empty(); });
  return team_size(machine, tiles_in(graph.batch()), tiles_in(first->columns));
}

/// Fewer blocks fit in clusters than alone, so a plan with teams has fewer workers.
Machine machine_in_teams(const KernelGraph& graph, const DeviceFacts& device) {
  Machine machine = machine_for(device.gpu, device.precision);
  machine.max_team = team_for(graph, machine);
  if (machine.max_team > 1) machine.workers = device.blocks_in_teams(machine.max_team);
  return machine;
}

class ResidentPath final : public Path {
 public:
  [[nodiscard]] std::optional<Offer> offer(const KernelGraph& graph,
                                           const DeviceFacts& device) const override {
    if (!has_routines_for(graph)) return std::nullopt;
    const int team = team_for(graph, machine_in_teams(graph, device));
    if (!fits(graph, team, device.precision, device.gpu.shared_bytes)) return std::nullopt;
    const StepSize size(graph, device);
    const ResidentCosts& costs = size.pick(kResidentCosts);
    const double rows = std::ceil(size.rows / size.multiprocessors) *
                        (costs.layer * size.layers + costs.weight * size.weights / team);
    const double patches =
        size.rows * (costs.gradient_row + costs.gradient_product * size.weights / size.multiprocessors);
    return Offer{PathKind::resident, Schedule::fused, costs.step + rows + patches};
  }

  [[nodiscard]] PlannedStep plan(const GraphInParts& step, const DeviceFacts& device) const override {
    KernelGraph graph = step(1);
    const Machine machine = machine_in_teams(graph, device);
    Plan plan = make_plan(std::move(graph), machine, Schedule::fused);
    const Layout layout = lay_out(plan, device.precision, device.gpu.shared_bytes);
    Source source = source_for(plan, layout);
    return {PathKind::resident, std::move(plan), std::move(source), std::bind_front(make_program, layout)};
  }
};

}  // namespace

std::unique_ptr<Path> make_path() { return std::make_unique<ResidentPath>(); }

}  // namespace sprintnn::cuda::resident
