// A path is one way to run a step on the GPU. Each bids only for a graph that it recognises, kernel by
// kernel. All of this is host code, which needs no GPU until a planned step is loaded.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>

#include "backend/cuda/paths/program.hpp"
#include "core/fail.hpp"
#include "core/names.hpp"
#include "step/lowering_choices.hpp"

namespace sprintnn::cuda {

enum class PathKind {
  resident,   ///< Fused, for small batches.
  streaming,  ///< Fused, for narrow networks at large batches.
  tiled,      ///< Our own kernels, for any graph. Under `fused`, those on small feature maps form chains.
  library,    ///< Sequential, through cuBLASLt, for wide networks.
  ensemble    ///< Fused, for many members in one launch.
};

}  // namespace sprintnn::cuda

template <>
inline constexpr auto sprintnn::kNames<sprintnn::cuda::PathKind> =
    std::to_array<std::string_view>({"resident", "streaming", "tiled", "library", "ensemble"});

namespace sprintnn::cuda {

/// Where and how a step is to run.
struct DeviceFacts {
  GpuProperties gpu;
  Precision precision = Precision::fp32;
  /// How many blocks run at once in clusters of the given size, which may be fewer than the multiprocessors.
  std::function<int(int)> blocks_in_teams = {};
  /// The processes that share each batch, or 0.
  int ranks = 0;
  Ablation ablation = {};
  std::function<bool()> has_cublas = [] { return true; };
};

/// The facts of a GPU that has not been started. Its clusters are taken to leave the fewest blocks idle.
inline DeviceFacts usual_facts(const GpuProperties& gpu, Precision precision) {
  return {gpu, precision,
          [blocks = gpu.multiprocessors](int team) { return team > 2 ? blocks / 8 * 8 : blocks / 2 * 2; }};
}

/// Gives a step's graph.
using StepLowering = std::function<KernelGraph(const LoweringChoices&)>;

/// The counts of work that a path's time is modelled by; see cost_model.hpp.
using CostTerms = std::array<double, 6>;

struct Offer {
  PathKind path;
  Schedule schedule;
  /// By the path's cost model. The paths round differently, so choosing by a timer would make the trained
  /// model depend on the moment.
  double microseconds;
  CostTerms terms;
};

struct PlannedStep {
  PathKind path;
  Plan plan;
  Source source;
  /// Is given the two members above.
  std::function<std::unique_ptr<Program>(const Workspace&, Plan, const Source&)> make_program;
};

class Path {
 public:
  Path() = default;
  Path(const Path&) = delete;
  Path& operator=(const Path&) = delete;
  virtual ~Path() = default;

  /// Why a fused path does not bid, as the end of a sentence for the user. Empty if it bids.
  [[nodiscard]] virtual std::string objection(const KernelGraph& /*graph*/,
                                              const DeviceFacts& /*device*/) const {
    return {};
  }

  /// Whether the libraries that it calls are installed. That may be slow to find out, so only the best bidder
  /// is asked.
  [[nodiscard]] virtual bool can_load(const DeviceFacts& /*device*/) const { return true; }

  /// Empty unless the path recognises every kernel of the graph, which has the default `LoweringChoices`, and
  /// has room for it.
  [[nodiscard]] virtual std::optional<Offer> offer(const KernelGraph& graph,
                                                   const DeviceFacts& device) const = 0;

  /// Only for a step that the path has made an offer for.
  [[nodiscard]] virtual PlannedStep plan(const StepLowering& step, const DeviceFacts& device) const = 0;
};

template <class... Operations>
bool is_one_of(const Kernel& kernel) {
  return (std::holds_alternative<Operations>(kernel.operation) || ...);
}

/// The end of a sentence that says why a path does not bid.
inline std::string no_routine_for(const Kernel& kernel) {
  return fmt::format("it has no routine for '{}'", kernel.name);
}

/// Reports a kernel that has reached a path although the path cannot have bid for it.
[[noreturn]] inline void fail_unknown_kernel(const Kernel& kernel, PathKind path) {
  fail<std::logic_error>("the GPU's {} path has no routine for the kernel {}", name_of(path), kernel.name);
}

}  // namespace sprintnn::cuda
