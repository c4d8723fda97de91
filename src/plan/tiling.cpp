#include "plan/tiling.hpp"

#include <algorithm>
#include <limits>
#include <numeric>

namespace sprintnn {
namespace {

/// The `part`th of `parts` nearly equal pieces.
Range piece(Range whole, Index part, Index parts) {
  const Index first = whole.count * part / parts;
  return {whole.first + first, whole.count * (part + 1) / parts - first};
}

std::vector<Range> pieces(Range whole, Index longest) {
  std::vector<Range> result(ceil_div(whole.count, longest));
  for (Index part = 0; part < std::ssize(result); ++part)
    result[part] = piece(whole, part, std::ssize(result));
  return result;
}

/// Teams grow only into idle workers, and only while the first product gives every member two tiles.
int team_size(const Stage& stage, const KernelGraph& graph, const Machine& machine, Index row_tiles) {
  const auto reads_something = [&](KernelId id) { return !graph.kernels[id].reads.empty(); };
  const auto first = std::ranges::find_if(stage.kernels, reads_something);
  if (first == stage.kernels.end()) return 1;
  const Index most = std::min(
      {Index{machine.max_team}, machine.workers / row_tiles, tiles_in(graph.kernels[*first].columns) / 2});
  int team = 1;
  while (Index{2} * team <= most) team *= 2;
  return team;
}

struct Patches {
  std::vector<TileTask> tasks;
  std::vector<double> costs;
};

Patches cut(const Stage& stage, const KernelGraph& graph, const Machine& machine, Index height, Index width) {
  Patches patches;
  for (const KernelId id : stage.kernels) {
    const Kernel& kernel = graph.kernels[id];
    const std::vector<Range> across = pieces({0, tiles_in(kernel.columns)}, width);
    for (const Range rows : pieces({0, tiles_in(kernel.rows)}, height)) {
      for (const Range columns : across) {
        const Index filled = std::min(columns.end() * kTile, kernel.columns) - columns.first * kTile;
        patches.tasks.push_back({rows, columns, id});
        patches.costs.push_back(static_cast<double>(rows.count * filled) / kTile + machine.patch_cost +
                                machine.operand_cost * static_cast<double>(rows.count + columns.count));
      }
    }
  }
  return patches;
}

/// Fills one worker after another up to `capacity`; returns each patch's worker.
std::vector<int> fill(const std::vector<double>& costs, double capacity) {
  std::vector<int> workers;
  int worker = 0;
  double load = 0;
  for (const double cost : costs) {
    if (load + cost > capacity) {
      ++worker;
      load = 0;
    }
    load += cost;
    workers.push_back(worker);
  }
  return workers;
}

double least_capacity(const std::vector<double>& costs, int workers) {
  double low = std::ranges::max(costs);
  if (std::ssize(costs) <= workers) return low;
  double high = std::accumulate(costs.begin(), costs.end(), 1.0);
  while (high > low * 1.002) {
    const double middle = (low + high) / 2;
    (fill(costs, middle).back() < workers ? high : low) = middle;
  }
  return high;
}

}  // namespace

void deal_rows(Stage& stage, const KernelGraph& graph, const Machine& machine) {
  const Range all{0, tiles_in(graph.kernels[stage.kernels.front()].rows)};
  stage.team = team_size(stage, graph, machine, all.count);
  stage.tasks.assign(machine.workers, {});
  const Index teams = std::min<Index>(machine.workers / stage.team, all.count);
  for (Index worker = 0; worker < teams * stage.team; ++worker) {
    for (const Range rows : pieces(piece(all, worker / stage.team, teams), machine.max_row_tiles)) {
      stage.tasks[worker].push_back({.rows = rows});
    }
  }
}

void deal_patches(Stage& stage, const KernelGraph& graph, const Machine& machine) {
  Index tiles = 0;
  for (const KernelId id : stage.kernels) {
    tiles += tiles_in(graph.kernels[id].rows) * tiles_in(graph.kernels[id].columns);
  }
  // Patches far smaller than a worker's share only add overhead, and time to this search.
  const Index least_area = std::min<Index>(tiles / machine.workers / 16, machine.max_patch_tiles * 3 / 4);

  Patches best;
  double best_capacity = std::numeric_limits<double>::infinity();
  for (Index height = 1; height <= machine.max_patch_tiles; ++height) {
    for (Index width = 1; height * width <= machine.max_patch_tiles; ++width) {
      if (height * width < least_area) continue;
      Patches patches = cut(stage, graph, machine, height, width);
      const double capacity = least_capacity(patches.costs, machine.workers);
      if (capacity < best_capacity) {
        best_capacity = capacity;
        best = std::move(patches);
      }
    }
  }

  stage.tasks.assign(machine.workers, {});
  const std::vector<int> workers = fill(best.costs, best_capacity);
  for (std::size_t i = 0; i < workers.size(); ++i) {
    stage.tasks[machine.workers - 1 - workers[i]].push_back(best.tasks[i]);
  }
}

}  // namespace sprintnn
