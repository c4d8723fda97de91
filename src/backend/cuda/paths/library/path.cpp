#include "backend/cuda/paths/library/path.hpp"

#include <cmath>

#include "backend/cuda/paths/library/program.hpp"
#include "backend/cuda/paths/library/source.hpp"
#include "backend/cuda/paths/step_size.hpp"
#include "step/dense_chain.hpp"

namespace sprintnn::cuda::library {
namespace {

constexpr CostsByJob<UnfusedCosts> kLibraryCosts{
    {{36, 0, 0.24, 0.0036}, {39, 3.3, 0.65, 0.052}, {9.4, 0, 0.048, 0.0014}, {13, 0, 0.12, 0.022}}};

class LibraryPath final : public Path {
 public:
  [[nodiscard]] std::optional<Offer> offer(const KernelGraph& graph,
                                           const DeviceFacts& device) const override {
    if (!match_dense_chain(graph)) return std::nullopt;
    const StepSize size(graph, device);
    const UnfusedCosts& costs = size.pick(kLibraryCosts);
    // The host's launches and the device's work overlap.
    return Offer{PathKind::library, Schedule::sequential,
                 std::hypot(costs.layer * size.layers, size.work(costs))};
  }

  /// A sequential plan with each kernel whole, since cuBLASLt does the tiling.
  [[nodiscard]] PlannedStep plan(const GraphInParts& step, const DeviceFacts& device) const override {
    Machine machine = kOneWorker;
    machine.recomputes = true;
    Plan plan = make_plan(step(1), machine, Schedule::sequential);
    Source source = Routines(plan, device.precision).source();
    return {PathKind::library, std::move(plan), std::move(source), make_program};
  }
};

}  // namespace

std::unique_ptr<Path> make_path() { return std::make_unique<LibraryPath>(); }

}  // namespace sprintnn::cuda::library
