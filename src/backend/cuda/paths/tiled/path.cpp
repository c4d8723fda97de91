#include "backend/cuda/paths/tiled/path.hpp"

#include <algorithm>

#include "backend/cuda/feed/embedding_tables.hpp"
#include "backend/cuda/paths/conv/covers.hpp"
#include "backend/cuda/paths/conv/sharing.hpp"
#include "backend/cuda/paths/conv/staging.hpp"
#include "backend/cuda/paths/cost_model.hpp"
#include "backend/cuda/paths/tiled/program.hpp"
#include "backend/cuda/paths/tiled/shared_step.hpp"

namespace sprintnn::cuda::tiled {
namespace {

/// Enough parts of the batch that even the largest dense layer's gradient occupies every multiprocessor.
int gradient_parts(const KernelGraph& graph, const Machine& machine) {
  constexpr Index kFewestRows = 256;
  Index largest = 1;
  for (const LayerShape& layer : graph.shapes.layers) {
    if (layer.is_dense())
      largest = std::max(largest, Index{tiles_in(layer.inputs)} * tiles_in(layer.outputs));
  }
  const Index parts =
      std::min(machine.workers / ceil_div(largest, machine.max_patch_tiles), graph.batch() / kFewestRows);
  return parts < 3 ? 1 : static_cast<int>(parts);
}

class TiledPath final : public Path {
 public:
  explicit TiledPath(Schedule schedule) : schedule_(schedule) {}

  [[nodiscard]] std::optional<Offer> offer(const KernelGraph& graph,
                                           const DeviceFacts& device) const override {
    const auto is_known = [&](const Kernel& kernel) {
      return has_routine(kernel) || (schedule_ == Schedule::sequential && is_sum_over_ranks(kernel));
    };
    if (!std::ranges::all_of(graph.kernels, is_known)) return std::nullopt;
    if (schedule_ == Schedule::fused &&
        !(conv::forms_chains(graph) &&
          lay_out_chains(plan_graph(graph, device), device.precision, device.gpu)))
      return std::nullopt;
    const StepSize size(graph, device);
    Offer offer = size.offer(PathKind::tiled, schedule_, size.unfused_terms());
    offer.microseconds = under_own_schedule(offer.microseconds, size);
    return offer;
  }

  [[nodiscard]] PlannedStep plan(const StepLowering& step, const DeviceFacts& device) const override {
    LoweringChoices choices = schedule_ == Schedule::fused ? LoweringChoices{} : conv::staged_lowering();
    choices.gradient_parts = gradient_parts(step({}), machine_for(device.gpu, device.precision));
    Plan plan = plan_graph(step(choices), device);
    const Chains chains = lay_out_chains(plan, device.precision, device.gpu).value();
    Source source = source_for(plan, chains, device.precision, device.gpu);
    return {PathKind::tiled, std::move(plan), std::move(source), std::bind_front(make_program, chains)};
  }

 private:
  [[nodiscard]] Plan plan_graph(KernelGraph graph, const DeviceFacts& device) const {
    Machine machine = machine_for(device.gpu, device.precision);
    machine.affinity = device.ablation.affinity.value_or(false);
    if (!device.ablation.write_policies) machine.cache_tiles = 0;
    if (schedule_ == Schedule::fused) return conv::plan_chains(std::move(graph), machine, device.precision);
    const bool among_ranks = std::ranges::any_of(graph.kernels, is_sum_over_ranks);
    graph = conv::share_positions(spread_embedding_updates(std::move(graph), machine.workers), machine);
    return among_ranks ? plan_shared_step(std::move(graph), machine, device.ranks)
                       : make_plan(std::move(graph), machine, schedule_);
  }

  /// The model is fitted to the `graph` schedule. The work on feature maps is the same under every schedule,
  /// and is not modelled.
  [[nodiscard]] double under_own_schedule(double graph, const StepSize& size) const {
    if (schedule_ == Schedule::sequential)
      return graph + (size.training ? 11 : 2.5) * std::max(1.0, size.layers);
    if (schedule_ == Schedule::graph) return graph;
    if (schedule_ == Schedule::tiles) return 1.05 * graph + 4;
    // A chain gives a block to each pack of pictures, so a small batch leaves most of the GPU idle.
    const double packs = size.rows * conv::packs_in_tile(size.precision);
    return (5 * packs > size.multiprocessors ? 0.9 : 1.15) * graph;
  }

  Schedule schedule_;
};

}  // namespace

std::unique_ptr<Path> make_path(Schedule schedule) { return std::make_unique<TiledPath>(schedule); }

}  // namespace sprintnn::cuda::tiled
