// Chooses among the four ways to run a network on the GPU, and plans it. Pure host code.
#pragma once

#include <functional>
#include <variant>

#include "backend/cuda/paths/resident/layout.hpp"
#include "backend/cuda/paths/streaming/layout.hpp"
#include "backend/cuda/paths/tiled/source.hpp"
#include "backend/engine.hpp"

namespace sprintnn::cuda {

enum class Path {
  by_cost,
  resident,   ///< Fused, for small batches.
  streaming,  ///< Fused, for narrow networks at large batches.
  tiled,      ///< Our own kernels, for any shape. Under `fused`, those on small maps form chains.
  library     ///< Sequential, through cuBLASLt, for wide networks.
};

struct Request {
  const EngineSpec& spec;
  std::optional<Training> training;  ///< Empty for a prediction.
  Index batch;
  const GpuProperties& gpu;
  /// How many blocks run at once in clusters of the given size.
  std::function<int(int)> blocks_in_teams;
};

struct PlannedPath {
  Path path;
  Plan plan;
  std::variant<std::monostate, resident::Layout, streaming::Layout, tiled::Chains> layout = {};
};

/// The quickest path, by the cost model, that has the spec's schedule and can hold the network. If no fused
/// path can, the schedule becomes `tiles`. Tests name a `preferred` path, which is taken if it can hold the
/// network. Ranks that share each batch always take the tiled path.
PlannedPath plan_path(const Request& request, Path preferred = Path::by_cost);

Source source_for(const PlannedPath& planned, const Request& request);

std::unique_ptr<Program> make_program(PlannedPath planned, const Workspace& workspace);

}  // namespace sprintnn::cuda
