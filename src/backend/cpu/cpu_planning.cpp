#include "backend/cpu/cpu_planning.hpp"

#include <algorithm>

#include "backend/cpu/tile_kernels.hpp"

namespace sprintnn::cpu {
namespace {

/// A thread is worth its hand-overs only with a few microseconds of work in each phase.
constexpr double kLeastMultiplyAddsPerThread = 4e5;
/// A gradient is summed in parts whose operands stay in cache, as long as the parts take little memory.
constexpr Index kRowsPerGradientPart = 512;
constexpr Index kMostPartialSums = Index{8} << 20U;

/// A core's cache holds the maps of only one tile of rows.
int most_row_tiles(const Shapes& shapes) {
  return std::ranges::none_of(shapes.layers, &LayerShape::slides_a_window) ? kMostRowTiles : 1;
}

Machine machine_for(const EngineSpec& spec, int threads) {
  // Among many cores, a tile comes from further away.
  const double tile_move = threads <= 2 ? 0.02 : 0.06;
  return {.workers = threads,
          .max_row_tiles = most_row_tiles(spec.network.shapes()),
          .max_patch_tiles = 48,
          .recomputes = true,
          .reuses_buffers = true,
          .affinity = spec.ablation.affinity.value_or(true),
          .costs = {.tile_product = 0.08, .tile_move = tile_move, .task = 0.1, .hand_over = 0.3}};
}

}  // namespace

Plan plan_training(const EngineSpec& spec, const Training& training) {
  // The parts decide the order of the sums, so they must not depend on the threads or the schedule.
  const Index parts =
      std::min(training.share() / kRowsPerGradientPart,
               kMostPartialSums / std::max<Index>(spec.network.shapes().dense_parameters(), 1));
  KernelGraph graph =
      spec.network.training(training, {.gradient_parts = static_cast<int>(std::max<Index>(parts, 1))});
  double work = 0;
  for (const Kernel& kernel : graph.kernels) work += kernel.multiply_adds();
  const double threads = std::clamp<double>(work / kLeastMultiplyAddsPerThread, 1, spec.threads);
  // Fusing is best until the activations outgrow the cache before the gradients read them; `tiles` sums each
  // part's gradient as soon as its rows are done.
  const Schedule usual = parts >= Index{4} * spec.threads && training.part != StepPart::forward
                             ? Schedule::tiles
                             : Schedule::fused;
  return make_plan(std::move(graph), machine_for(spec, static_cast<int>(threads)),
                   spec.schedule == Schedule::automatic ? usual : spec.schedule);
}

Plan plan_prediction(const EngineSpec& spec) {
  // Each worker takes one task of each batch. Many workers take short tasks, so that a few rows reach them
  // all.
  const Index row_tiles = std::clamp(16 / spec.threads, 1, most_row_tiles(spec.network.shapes()));
  return make_plan(spec.network.prediction(spec.threads * row_tiles * kTile, spec.prediction),
                   machine_for(spec, spec.threads),
                   spec.schedule == Schedule::automatic ? Schedule::fused : spec.schedule);
}

}  // namespace sprintnn::cpu
