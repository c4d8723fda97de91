#include "backend/cuda/path_choice.hpp"

#include <utility>
#include <vector>

#include "backend/cuda/paths/grid/program.hpp"
#include "backend/cuda/paths/library/cublas.hpp"
#include "backend/cuda/paths/library/path.hpp"
#include "backend/cuda/paths/resident/path.hpp"
#include "backend/cuda/paths/streaming/path.hpp"
#include "backend/cuda/paths/streaming/program.hpp"
#include "backend/cuda/paths/tiled/path.hpp"
#include "backend/cuda/paths/user_formulas.hpp"

namespace sprintnn::cuda {
namespace {

struct Bid {
  Offer offer;
  std::unique_ptr<Path> path;
};

std::vector<std::unique_ptr<Path>> paths_for_one_network(const PathRequest& request) {
  std::vector<std::unique_ptr<Path>> paths;
  for (const Schedule schedule : {Schedule::sequential, Schedule::graph, Schedule::tiles, Schedule::fused}) {
    if (schedule == Schedule::sequential || !request.may_be_captured)
      paths.push_back(tiled::make_path(schedule));
  }
  paths.push_back(resident::make_path());
  paths.push_back(streaming::make_path());
  paths.push_back(library::make_path());
  return paths;
}

std::optional<Bid> best_bid(const KernelGraph& graph, const DeviceFacts& device, const PathRequest& request) {
  const auto has_schedule = [&](const Offer& offer) {
    return request.schedule == Schedule::automatic || offer.schedule == request.schedule;
  };
  const auto order = [&](const Offer& offer) {
    return std::pair(has_schedule(offer) ? 0 : offer.schedule == Schedule::graph ? 1 : 2, offer.microseconds);
  };
  std::optional<Bid> best;
  for (std::unique_ptr<Path>& path : paths_for_one_network(request)) {
    const std::optional<Offer> offer = path->offer(graph, device);
    if (!offer || (request.required && (offer->path != request.required || !has_schedule(*offer)))) continue;
    if ((!best || order(*offer) < order(best->offer)) && path->can_load(device))
      best = Bid{*offer, std::move(path)};
  }
  return best;
}

}  // namespace

DeviceFacts facts_of(const Gpu& gpu, Handle any_kernel, Precision precision) {
  const auto blocks_in_teams = [&gpu, any_kernel](int team) {
    // A block that takes all the shared memory has a multiprocessor to itself, whichever kernel it runs.
    return gpu.resident_blocks(
        any_kernel, {.blocks = team, .shared_bytes = gpu.properties().shared_bytes, .cluster = team});
  };
  return {.gpu = gpu.properties(),
          .precision = precision,
          .blocks_in_teams = blocks_in_teams,
          .has_cublas = cublas_loads};
}

std::optional<Offer> best_offer(const KernelGraph& graph, const DeviceFacts& device,
                                const PathRequest& request) {
  const std::optional<Bid> bid = best_bid(graph, device, request);
  return bid ? std::optional(bid->offer) : std::nullopt;
}

PlannedStep plan_step(const StepLowering& step, const DeviceFacts& device, const PathRequest& request) {
  if (const std::optional<Bid> bid = best_bid(step({}), device, request)) {
    PlannedStep planned = bid->path->plan(step, device);
    planned.source.text.insert(0, user_definitions(planned.plan.graph));
    return planned;
  }
  if (!request.required) fail<std::logic_error>("no path of the GPU recognises every kernel of this step");
  fail<std::logic_error>("the GPU's {} path does not take this step under the schedule {}",
                         name_of(*request.required), name_of(request.schedule));
}

std::vector<std::string> why_not_fused(const KernelGraph& graph, const DeviceFacts& device,
                                       const Offer& taken) {
  std::vector<std::string> reasons;
  const auto explain = [&](PathKind kind, const Path& path) {
    const std::optional<Offer> offer = path.offer(graph, device);
    reasons.push_back(fmt::format("The {} kernel does not run it: {}.", name_of(kind),
                                  offer ? fmt::format("it would take an estimated {:.0f} µs, against {:.0f}",
                                                      offer->microseconds, taken.microseconds)
                                        : path.objection(graph, device)));
  };
  explain(PathKind::resident, *resident::make_path());
  explain(PathKind::streaming, *streaming::make_path());
  return reasons;
}

StepLowering training_step(const StepGraphs& network, Training training) {
  if (!network.shapes().grid)
    return [=](const LoweringChoices& choices) { return network.training(training, choices); };
  if (training.part == StepPart::whole) training.part = StepPart::whole_to_inputs;
  if (training.part == StepPart::backward) training.part = StepPart::backward_to_inputs;
  return training_step(network.after_grid(), training);
}

StepLowering prediction_step(const EngineSpec& spec, Index rows) {
  return [network = spec.network.shapes().grid ? spec.network.after_grid() : spec.network, rows,
          what = spec.prediction](const LoweringChoices& choices) {
    return network.prediction(rows, what, choices);
  };
}

grid::Passes grid_passes(const Training& training) {
  if (training.part == StepPart::forward) return {};
  return {training.optimizer, training.part == StepPart::backward_to_inputs};
}

std::unique_ptr<Program> load_program(const Workspace& workspace, PlannedStep planned, grid::Passes passes) {
  const auto make = [&](const Workspace& own) {
    return planned.make_program(own, std::move(planned.plan), planned.source);
  };
  if (!workspace.shapes.grid) return make(workspace);
  passes.in_pairs =
      planned.path == PathKind::streaming && streaming::reads_pairs(planned.plan.graph, workspace.precision);
  return std::make_unique<grid::GridProgram>(workspace, planned.plan, passes, make);
}

}  // namespace sprintnn::cuda
