#include "backend/cuda/path_choice.hpp"

#include <algorithm>

#include "backend/cuda/feed/embedding_tables.hpp"
#include "backend/cuda/path_cost.hpp"
#include "backend/cuda/paths/conv/sharing.hpp"
#include "backend/cuda/paths/library/program.hpp"
#include "backend/cuda/paths/library/source.hpp"
#include "backend/cuda/paths/resident/program.hpp"
#include "backend/cuda/paths/resident/source.hpp"
#include "backend/cuda/paths/streaming/program.hpp"
#include "backend/cuda/paths/tiled/program.hpp"
#include "backend/cuda/paths/tiled/shared_step.hpp"

namespace sprintnn::cuda {
namespace {

KernelGraph graph_for(const Request& request, int gradient_parts = 1) {
  const Network& network = request.spec.network;
  return spread_embedding_updates(
      request.training ? StepGraphs(network).training(*request.training, gradient_parts)
                       : StepGraphs(network).prediction(request.batch, request.spec.prediction),
      request.gpu);
}

std::optional<PlannedPath> plan_resident(const Request& request) {
  Machine machine = resident::machine_for(request.gpu, request.spec.precision);
  Plan plan = make_plan(graph_for(request), machine, Schedule::fused);
  // Fewer blocks fit in clusters than alone, so a plan with teams is made again for that many.
  if (const int team = plan.groups.front().team; team > 1) {
    machine.workers = request.blocks_in_teams(team);
    machine.max_team = team;
    plan = make_plan(std::move(plan.graph), machine, Schedule::fused);
  }
  auto layout =
      resident::lay_out(plan, request.spec.network, request.spec.precision, request.gpu.shared_bytes);
  if (!layout) return std::nullopt;
  return PlannedPath{Path::resident, std::move(plan), std::move(*layout)};
}

std::optional<streaming::Layout> streaming_layout(const Request& request) {
  auto layout = streaming::lay_out(request.spec.network, request.training.has_value(), request.spec.precision,
                                   request.gpu);
  const bool usable = layout && (!request.training || request.batch > layout->rows());
  return usable ? layout : std::nullopt;
}

/// Empty only if the schedule is `fused`, and the maps do not fit.
std::optional<PlannedPath> plan_tiled(const Request& request, Schedule schedule) {
  const Network& network = request.spec.network;
  Index largest = 1;
  for (int layer = 0; layer < network.depth(); ++layer) {
    if (!network.layers[layer].is_dense()) continue;
    largest = std::max(largest,
                       Index{tiles_in(network.shape(layer).inputs)} * tiles_in(network.layers[layer].units));
  }
  Machine machine = tiled::machine_for(request.gpu, request.spec.precision);
  machine.affinity = request.spec.ablation.affinity;
  if (!request.spec.ablation.write_policies) machine.cache_tiles = 0;
  if (request.training && request.training->ranks > 0) {
    const int parts = tiled::gradient_parts(request.gpu, largest, request.training->share());
    return PlannedPath{Path::tiled,
                       plan_shared_step(conv::share_positions(graph_for(request, parts), machine), machine,
                                        request.training->ranks)};
  }
  KernelGraph graph = graph_for(request, tiled::gradient_parts(request.gpu, largest, request.batch));
  if (schedule != Schedule::fused)
    return PlannedPath{Path::tiled,
                       make_plan(conv::share_positions(std::move(graph), machine), machine, schedule)};
  Plan plan = conv::plan_chains(std::move(graph), machine, request.spec.precision);
  tiled::Chains chains = tiled::lay_out_chains(plan, network, request.spec.precision, request.gpu);
  if (chains.empty()) return std::nullopt;
  return PlannedPath{Path::tiled, std::move(plan), std::move(chains)};
}

tiled::Chains chains_of(const PlannedPath& planned) {
  const auto* chains = std::get_if<tiled::Chains>(&planned.layout);
  return chains != nullptr ? *chains : tiled::Chains();
}

/// What every path can run: dense layers with no extras at either end, and nothing before or after them.
bool is_ordinary(const Request& request) {
  const Layer& first = request.spec.network.layers.front();
  const Layer& last = request.spec.network.layers.back();
  return request.spec.network.embeddings.empty() && first.is_dense() && !first.normalize && !first.residual &&
         !last.residual && last.activation == Activation::identity &&
         (request.training ? request.training->shift == 0 : request.spec.prediction == Prediction::outputs);
}

struct Candidate {
  Path path;
  Schedule schedule;
  double microseconds;
};

std::vector<Candidate> candidates_for(const Request& request) {
  const PathCosts costs(request.spec.network, request.training.has_value(), request.batch,
                        request.spec.precision, request.gpu);
  const Network& network = request.spec.network;
  std::vector<Candidate> candidates;
  for (const Schedule schedule : {Schedule::sequential, Schedule::graph, Schedule::tiles})
    candidates.push_back({Path::tiled, schedule, costs.tiled(schedule)});
  if (!network.layers.front().is_dense() && network.embeddings.empty() &&
      request.spec.prediction == Prediction::outputs)
    candidates.push_back({Path::tiled, Schedule::fused, costs.tiled(Schedule::fused)});
  if (!is_ordinary(request)) return candidates;
  candidates.push_back({Path::resident, Schedule::fused, costs.resident()});
  if (const auto layout = streaming_layout(request))
    candidates.push_back({Path::streaming, Schedule::fused, costs.streaming(*layout)});
  if (library::supports(network))
    candidates.push_back({Path::library, Schedule::sequential, costs.library()});
  return candidates;
}

}  // namespace

PlannedPath plan_path(const Request& request, Path preferred) {
  if (request.training && request.training->ranks > 0)
    return plan_tiled(request, Schedule::sequential).value();
  const Schedule wanted = request.spec.schedule;
  std::vector<Candidate> candidates = candidates_for(request);
  std::ranges::sort(candidates, {}, [&](const Candidate& candidate) {
    const bool has_schedule = wanted == Schedule::automatic || candidate.schedule == wanted;
    const int rank = has_schedule ? 0 : candidate.schedule == Schedule::tiles ? 1 : 2;
    return std::tuple(rank, candidate.path != preferred, candidate.microseconds);
  });
  for (const Candidate& candidate : candidates) {
    if (candidate.path == Path::tiled) {
      if (auto planned = plan_tiled(request, candidate.schedule)) return std::move(*planned);
      continue;
    }
    if (candidate.path == Path::library) return {Path::library, library::plan_for(graph_for(request))};
    if (const auto layout = candidate.path == Path::streaming ? streaming_layout(request) : std::nullopt) {
      return {
          Path::streaming,
          streaming::plan_for(*layout, request.spec.network, request.training, request.batch, request.gpu),
          *layout};
    }
    if (auto planned = plan_resident(request)) return std::move(*planned);
  }
  throw std::logic_error("the tiled path takes every network");
}

Source source_for(const PlannedPath& planned, const Request& request) {
  const Precision precision = request.spec.precision;
  if (const auto* layout = std::get_if<resident::Layout>(&planned.layout))
    return resident::source_for(planned.plan, *layout);
  if (const auto* layout = std::get_if<streaming::Layout>(&planned.layout)) {
    return streaming::source_for(planned.plan, *layout, request.spec.network, request.gpu);
  }
  if (planned.path == Path::library) return library::Routines(planned.plan, precision).source();
  return tiled::source_for(planned.plan, chains_of(planned), request.spec.network, precision, request.gpu);
}

std::unique_ptr<Program> make_program(PlannedPath planned, const Workspace& workspace) {
  if (const auto* layout = std::get_if<resident::Layout>(&planned.layout))
    return resident::make_program(workspace, std::move(planned.plan), *layout);
  if (const auto* layout = std::get_if<streaming::Layout>(&planned.layout))
    return streaming::make_program(workspace, std::move(planned.plan), *layout);
  if (planned.path == Path::library) return library::make_program(workspace, std::move(planned.plan));
  return tiled::make_program(workspace, std::move(planned.plan), chains_of(planned));
}

}  // namespace sprintnn::cuda
