#include "backend/cuda/paths/streaming/path.hpp"

#include <algorithm>
#include <cmath>

#include "backend/cuda/feed/embedding_tables.hpp"
#include "backend/cuda/paths/cost_model.hpp"
#include "backend/cuda/paths/streaming/program.hpp"
#include "backend/cuda/paths/tiled/source.hpp"

namespace sprintnn::cuda::streaming {
namespace {

CostTerms streaming_terms(const StepSize& size, const Layout& layout) {
  const double at_once = static_cast<double>(layout.rows()) / kTile * layout.blocks;
  const double turns = size.rows / at_once / size.multiprocessors;
  // A multiprocessor takes whole turns of each pass, and each that has rows stores a part of the gradient.
  const double tiles = std::ceil(turns) * at_once * std::max(1, layout.passes);
  const double parts = size.training ? std::min(1.0, turns) * layout.blocks * size.weights : 0;
  const bool refetches = !layout.queue.empty() || layout.stage_bytes > 0;
  return {1,
          size.weights,
          parts,
          tiles * size.activations,
          tiles * size.weights,
          refetches ? tiles * size.weights : 0};
}

class StreamingPath final : public Path {
 public:
  [[nodiscard]] std::string objection(const KernelGraph& graph, const DeviceFacts& device) const override {
    const std::optional<DenseChain> chain = match_dense_chain(graph);
    if (!chain) return "it takes only dense layers that each read the one before";
    const std::optional<Layout> layout = lay_out(graph, *chain, device.precision, device.gpu);
    if (!layout) return "these layers outgrow a block's registers or shared memory";
    // The kernel leaves its gradient in parts, of which a graph has none unless it has several.
    if (chain->trains && graph.batch() <= layout->rows())
      return fmt::format("it needs a batch of over {} rows", layout->rows());
    return {};
  }

  [[nodiscard]] std::optional<Offer> offer(const KernelGraph& graph,
                                           const DeviceFacts& device) const override {
    if (!objection(graph, device).empty()) return std::nullopt;
    const Layout layout =
        lay_out(graph, match_dense_chain(graph).value(), device.precision, device.gpu).value();
    const StepSize size(graph, device);
    return size.offer(PathKind::streaming, Schedule::fused, streaming_terms(size, layout));
  }

  /// A fused plan with a task, and a part of the gradient, for each block.
  [[nodiscard]] PlannedStep plan(const StepLowering& step, const DeviceFacts& device) const override {
    const KernelGraph whole = step({});
    const DenseChain chain = match_dense_chain(whole).value();
    const Layout layout = lay_out(whole, chain, device.precision, device.gpu).value();
    const auto blocks = static_cast<int>(std::min<Index>(Index{device.gpu.multiprocessors} * layout.blocks,
                                                         ceil_div(whole.batch(), layout.rows())));
    Machine machine = tiled::machine_for(device.gpu, device.precision);
    machine.workers = chain.trains ? std::max(blocks, device.gpu.multiprocessors) : blocks;
    machine.max_row_tiles = static_cast<int>(tiles_in(whole.batch()));
    machine.accumulates = true;
    machine.recomputes = machine.reuses_buffers = false;
    machine.cache_tiles = 0;
    KernelGraph graph =
        spread_embedding_updates(step({.gradient_parts = blocks}), device.gpu.multiprocessors);
    // The layers' gradients must follow the rows' kernels at once, in order to join their chain.
    std::ranges::stable_partition(graph.kernels, std::not_fn(is_one_of<op::UpdateEmbedding>));
    Plan plan = make_plan(std::move(graph), machine, Schedule::fused);
    Source source = source_for(plan, chain, layout, device.gpu);
    return {PathKind::streaming, std::move(plan), std::move(source), std::bind_front(make_program, layout)};
  }
};

}  // namespace

std::unique_ptr<Path> make_path() { return std::make_unique<StreamingPath>(); }

}  // namespace sprintnn::cuda::streaming
