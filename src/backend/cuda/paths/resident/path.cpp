#include "backend/cuda/paths/resident/path.hpp"

#include <algorithm>
#include <cmath>

#include "backend/cuda/feed/embedding_tables.hpp"
#include "backend/cuda/paths/cost_model.hpp"
#include "backend/cuda/paths/resident/program.hpp"
#include "backend/cuda/paths/resident/source.hpp"

namespace sprintnn::cuda::resident {
namespace {

bool is_resident_routine(const Kernel& kernel) {
  return is_one_of<op::GatherInputs, op::GatherTargets, op::Dense, op::DenseBackward, op::LossGradient,
                   op::Combine, op::Activate, op::CopyColumns, op::Constant, op::Normalize,
                   op::NormalizeBackward, op::Update, op::UpdateEmbedding, op::StoreOutputs>(kernel);
}

/// The team that the planner will choose.
int team_for(const KernelGraph& graph, const Machine& machine) {
  const auto first = std::ranges::find_if(graph.kernels, &Kernel::reads_a_tensor);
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
  [[nodiscard]] std::string objection(const KernelGraph& graph, const DeviceFacts& device) const override {
    if (const auto other = std::ranges::find_if_not(graph.kernels, is_resident_routine);
        other != graph.kernels.end())
      return no_routine_for(*other);
    // The arrival of the first weights tells a block that a step may start.
    if (std::ranges::none_of(graph.kernels, is_one_of<op::Dense>)) return "it needs a dense layer";
    if (!fits(graph, team_for(graph, machine_in_teams(graph, device)), device.precision,
              device.gpu.shared_bytes))
      return "16 rows of these layers outgrow a block's shared memory";
    return {};
  }

  [[nodiscard]] std::optional<Offer> offer(const KernelGraph& graph,
                                           const DeviceFacts& device) const override {
    if (!objection(graph, device).empty()) return std::nullopt;
    const int team = team_for(graph, machine_in_teams(graph, device));
    const StepSize size(graph, device);
    // A team takes its tiles of rows in turn, and streams all the weights for each. An owner sums over all
    // rows.
    const double turns = std::ceil(size.rows / size.multiprocessors);
    const double owned = size.training ? size.weights / size.multiprocessors : 0;
    return size.offer(PathKind::resident, Schedule::fused,
                      {1, turns * size.layers, turns * size.weights / team, size.training ? size.rows : 0,
                       size.rows * owned, owned});
  }

  [[nodiscard]] PlannedStep plan(const StepLowering& step, const DeviceFacts& device) const override {
    KernelGraph graph = spread_embedding_updates(step({}), device.gpu.multiprocessors);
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
