#include "backend/cuda/paths/conv/sharing.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "backend/cuda/paths/conv/covers.hpp"
#include "backend/cuda/paths/path.hpp"

namespace sprintnn::cuda::conv {
namespace {

/// The sum runs over every row at every position, and a part is any range of that.
void share_gradient(KernelGraph& graph, Kernel& kernel, const Machine& machine) {
  constexpr Index kFewestTilesInPart = 8;
  const Index patches = ceil_div(tiles_in(kernel.rows), machine.max_side) *
                        ceil_div(tiles_in(kernel.columns), machine.max_side);
  kernel.depth = round_up(kernel.depth, kTile) * std::exchange(kernel.repeats, 1);
  kernel.depth_parts = static_cast<int>(
      std::max<Index>(1, std::min(machine.workers / patches, tiles_in(kernel.depth) / kFewestTilesInPart)));
  kernel.shares = kernel.depth_parts;
  for (Access& read : kernel.reads) read.rows = Axis::all;
  graph.tensors[kernel.writes.front().tensor].planes = kernel.depth_parts;
}

/// A thread has one weight at a time, and waits for each of its parts, so the patches should be small.
void share_updates(KernelGraph& graph, const Machine& machine) {
  std::set<int> layers;
  for (Kernel& kernel : graph.kernels) {
    if (const auto* gradient = std::get_if<op::ConvolutionGradient>(&kernel.operation))
      layers.insert(gradient->layer);
    if (const auto* apply = std::get_if<op::Apply>(&kernel.operation);
        apply != nullptr && layers.contains(apply->layer))
      kernel.shares = 2 * machine.workers;
  }
}

}  // namespace

bool is_on_maps(const KernelGraph& graph, const Kernel& kernel) {
  const auto holds_maps = [&](const Access& access) { return !graph.tensors[access.tensor].maps.empty(); };
  return std::ranges::any_of(kernel.reads, holds_maps) || std::ranges::any_of(kernel.writes, holds_maps);
}

bool forms_chains(const KernelGraph& graph) {
  std::vector<const Kernel*> order;
  for (const Kernel& kernel : graph.kernels) {
    if (kernel.domain == Domain::rows && !is_one_of<op::GatherTargets>(kernel)) order.push_back(&kernel);
  }
  // The first stage does the gather, the shift and the change of layout in one, so their results exist
  // nowhere.
  auto next = order.begin();
  for (; next != order.end() && is_one_of<op::GatherInputs, op::Shift>(**next); ++next) {
    const auto reads_it = [&](const Kernel& kernel) {
      return std::ranges::count(kernel.reads, (*next)->writes.front().tensor, &Access::tensor) > 0;
    };
    if (std::ranges::count_if(graph.kernels, reads_it) != 1 || !reads_it(*next[1])) return false;
  }
  const auto takes_relayout = [&] {
    if (next == order.end() || !is_one_of<op::Relayout>(**next)) return false;
    ++next;
    return true;
  };
  const auto skip_while = [&](bool on_maps) {
    while (next != order.end() && is_on_maps(graph, **next) == on_maps && !is_one_of<op::Relayout>(**next))
      ++next;
  };
  if (!graph.shapes.embeddings.empty() || !takes_relayout()) return false;
  if (graph.tensors[next[-1]->writes.front().tensor].maps != graph.shapes.picture) return false;
  skip_while(true);
  if (!takes_relayout() || !graph.tensors[next[-1]->writes.front().tensor].maps.empty()) return false;
  const auto after_forward = next;
  skip_while(false);
  if (next != after_forward && takes_relayout() &&
      graph.tensors[next[-1]->reads.front().tensor].maps.empty()) {
    skip_while(true);
    return next == order.end() && std::ranges::any_of(graph.kernels, is_one_of<op::ConvolutionGradient>);
  }
  return std::none_of(after_forward, order.end(),
                      [&](const Kernel* kernel) { return is_on_maps(graph, *kernel); });
}

KernelGraph share_positions(KernelGraph graph, const Machine& machine) {
  constexpr Index kFewestColumns = 128;
  // A kernel without a product needs few registers, and hides its latency with more blocks.
  constexpr int kMovingBlocks = 4;
  for (Kernel& kernel : graph.kernels) {
    if (is_one_of<op::Shift>(kernel)) kernel.whole_rows = false;
    if (is_one_of<op::ConvolutionGradient>(kernel)) {
      share_gradient(graph, kernel, machine);
    } else if (is_on_maps(graph, kernel)) {
      const bool multiplies = std::ranges::any_of(
          kernel.reads, [&](const Access& read) { return graph.tensors[read.tensor].persistent; });
      kernel.whole_rows = false;
      kernel.shares =
          static_cast<int>(std::min(Index{machine.workers} * (multiplies ? 1 : kMovingBlocks),
                                    tiles_in(kernel.rows) * ceil_div(kernel.columns, kFewestColumns)));
    }
  }
  share_updates(graph, machine);
  return graph;
}

Plan plan_chains(KernelGraph graph, Machine machine, Precision precision) {
  const Index row_tiles = tiles_in(graph.batch());
  const int tasks = static_cast<int>(std::min<Index>(row_tiles, machine.workers));
  machine.chains_only_shared = machine.accumulates = true;
  while (2 * machine.max_team <= packs_in_tile(precision) && 2 * machine.max_team * tasks <= machine.workers)
    machine.max_team *= 2;
  for (Kernel& kernel : graph.kernels) {
    if (is_on_maps(graph, kernel) || is_one_of<op::GatherInputs, op::Shift>(kernel)) kernel.shares = tasks;
    if (!is_one_of<op::ConvolutionGradient>(kernel)) continue;
    kernel.depth_parts = tasks;
    graph.tensors[kernel.writes.front().tensor].planes = tasks * machine.max_team;
  }
  // A chain's kernels must follow each other.
  std::ranges::stable_sort(graph.kernels, {}, [](const Kernel& kernel) {
    if (kernel.domain == Domain::rows) return is_one_of<op::GatherTargets>(kernel) ? 0 : 1;
    return kernel.shares > 0 ? 2 : 3;
  });
  share_updates(graph, machine);
  return make_plan(std::move(graph), machine, Schedule::fused);
}

}  // namespace sprintnn::cuda::conv
