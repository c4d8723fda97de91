#include "backend/cuda/paths/ensemble/plan.hpp"

#include <algorithm>
#include <utility>

#include "backend/cuda/feed/embedding_tables.hpp"
#include "backend/cuda/paths/path.hpp"
#include "plan/checker.hpp"
#include "plan/fusion.hpp"
#include "plan/placement.hpp"

namespace sprintnn::cuda::ensemble {
namespace {

void add_listed_task(Plan& plan, int group, const Box& box, int worker) {
  const int index = static_cast<int>(plan.tasks.size());
  if (plan.groups[group].listed_tasks++ == 0) plan.groups[group].first_task = index;
  plan.tasks.push_back({group, box, worker, static_cast<int>(plan.lists[worker].size())});
  plan.lists[worker].push_back(index);
  plan.order.push_back(index);
}

/// The block with the first tile of a row of weights also updates that row's biases.
void add_patch_tasks(Plan& plan, int group, const Updates& updates) {
  const int layer = std::get<op::Update>(plan.first_kernel(plan.groups[group]).operation).layer;
  const Range batch{0, tiles_in(plan.graph.batch())};
  for (int block = 0; block < std::ssize(updates.blocks); ++block) {
    const BlockUpdates& own = updates.blocks[block];
    for (const Patch& patch : std::span(updates.patches).subspan(own.first_patch, own.patches)) {
      if (patch.layer.weights != plan.graph.shapes.layers[layer].weights) continue;
      const Range outputs{patch.first_output, patch.outputs};
      add_listed_task(plan, group, {outputs, {patch.first_input, patch.inputs}, batch}, block);
      if (patch.first_input == 0)
        add_listed_task(plan, group, {outputs, {tiles_in(patch.layer.inputs), 1}, batch}, block);
    }
  }
}

void add_window_tasks(Plan& plan, int group, const Updates& updates) {
  constexpr Index kWindowTiles = kUseWindow / kTile;
  const int table = std::get<op::UpdateEmbedding>(plan.first_kernel(plan.groups[group]).operation).embedding;
  const Index each = ceil_div(plan.graph.batch(), kUseWindow);
  for (int block = 0; block < std::ssize(updates.blocks); ++block) {
    const BlockUpdates& own = updates.blocks[block];
    for (int window = own.first_window; window < own.first_window + own.windows; ++window) {
      if (window / each == table)
        add_listed_task(plan, group, {Range{0, 1}, {0, 1}, {window % each * kWindowTiles, kWindowTiles}},
                        block);
    }
  }
}

/// The tiles of a periodic layer's outputs go to the blocks in turn, for their gradient and then its use.
void add_periodic_tasks(Plan& plan, int group) {
  const Kernel& kernel = plan.first_kernel(plan.groups[group]);
  for (Index tile = 0; tile < tiles_in(kernel.rows); ++tile)
    add_listed_task(plan, group, {Range{tile, 1}, {0, tiles_in(kernel.columns)}, {0, tiles_in(kernel.depth)}},
                    static_cast<int>(tile % plan.workers()));
}

/// Rows wait until every block has finished the step before, and patches until all rows of this one are done.
void add_phase_waits(Plan& plan, int row_blocks) {
  for (int block = 0; block < plan.workers(); ++block) {
    const std::vector<int>& list = plan.lists[block];
    const std::size_t row_tasks = block < row_blocks ? 1 : 0;
    for (int other = 0; row_tasks > 0 && other < plan.workers(); ++other)
      plan.tasks[list.front()].waits.push_back({other, 0});
    for (int other = 0; row_tasks < list.size() && other < row_blocks; ++other)
      plan.tasks[list[row_tasks]].waits.push_back({other, 1});
    if (row_tasks > 0) plan.tasks[list.front()].signals = true;
    plan.tasks[list.back()].signals = true;
  }
}

}  // namespace

Plan checked_plan(KernelGraph graph, const Layout& layout, const Updates& updates) {
  const Machine machine{.workers = static_cast<int>(updates.blocks.size())};
  Plan plan;
  plan.graph = spread_embedding_updates(std::move(graph), machine.workers);
  plan.schedule = Schedule::fused;
  plan.lists.resize(machine.workers);
  choose_recomputation(plan, machine);
  form_groups(plan, machine);
  place_tensors(plan, machine);
  const Index row_tiles = tiles_in(plan.graph.batch());
  for (int block = 0; block < layout.row_blocks; ++block) {
    const Index first = Index{block} * layout.row_tiles_each;
    const Range rows{first, std::min<Index>(layout.row_tiles_each, row_tiles - first)};
    add_listed_task(plan, 0, {rows, {0, 1}, {0, 1}}, block);
  }
  for (int group = 1; group < std::ssize(plan.groups); ++group) {
    const Kernel& kernel = plan.first_kernel(plan.groups[group]);
    if (is_one_of<op::PeriodicGradient, op::Apply>(kernel)) {
      add_periodic_tasks(plan, group);
    } else {
      (is_one_of<op::UpdateEmbedding>(kernel) ? add_window_tasks : add_patch_tasks)(plan, group, updates);
    }
  }
  add_phase_waits(plan, layout.row_blocks);
  check_plan(plan);
  return plan;
}

}  // namespace sprintnn::cuda::ensemble
