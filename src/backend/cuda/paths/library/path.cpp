#include "backend/cuda/paths/library/path.hpp"

#include "backend/cuda/paths/cost_model.hpp"
#include "backend/cuda/paths/library/program.hpp"
#include "backend/cuda/paths/library/source.hpp"
#include "step/dense_chain.hpp"

namespace sprintnn::cuda::library {
namespace {

class LibraryPath final : public Path {
 public:
  [[nodiscard]] bool can_load(const DeviceFacts& device) const override { return device.has_cublas(); }

  [[nodiscard]] std::optional<Offer> offer(const KernelGraph& graph,
                                           const DeviceFacts& device) const override {
    if (!graph.shapes.embeddings.empty() || !match_dense_chain(graph)) return std::nullopt;
    const StepSize size(graph, device);
    return size.offer(PathKind::library, Schedule::sequential, size.unfused_terms());
  }

  /// A sequential plan with each kernel whole, since cuBLASLt does the tiling.
  [[nodiscard]] PlannedStep plan(const StepLowering& step, const DeviceFacts& device) const override {
    Machine machine = kOneWorker;
    machine.recomputes = true;
    Plan plan = make_plan(step({}), machine, Schedule::sequential);
    Source source = Routines(plan, device.precision).source();
    return {PathKind::library, std::move(plan), std::move(source), make_program};
  }
};

}  // namespace

std::unique_ptr<Path> make_path() { return std::make_unique<LibraryPath>(); }

}  // namespace sprintnn::cuda::library
