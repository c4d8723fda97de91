#include "backend/cuda/paths/streaming/path.hpp"

#include <algorithm>
#include <cmath>

#include "backend/cuda/paths/step_size.hpp"
#include "backend/cuda/paths/streaming/program.hpp"
#include "backend/cuda/paths/tiled/source.hpp"

namespace sprintnn::cuda::streaming {
namespace {

double streaming_microseconds(const StepSize& size, const Layout& layout) {
  const double tiles = size.rows * size.activations / size.multiprocessors;
  if (!size.bf16) {
    const double turns = std::ceil(size.rows * kTile / layout.rows() / size.multiprocessors);
    return size.training ? 18 + turns * (3 + 0.68 * size.weights) : 6 + turns * (3 + 0.18 * size.weights);
  }
  if (!size.training) return 3.4 + 0.021 * size.weights + 0.0115 * tiles;
  // Each block's part of the gradient must be stored and added, and a block takes at least one turn of each
  // pass.
  const double occupied =
      std::min(1.0, size.rows * kTile / layout.rows() / layout.blocks / size.multiprocessors);
  return 8 + 12 * occupied + 0.024 * layout.passes * tiles / (layout.passes > 1 ? occupied : 1);
}

class StreamingPath final : public Path {
 public:
  [[nodiscard]] std::optional<Offer> offer(const KernelGraph& graph,
                                           const DeviceFacts& device) const override {
    const std::optional<DenseChain> chain = match_dense_chain(graph);
    const std::optional<Layout> layout =
        chain ? lay_out(graph, *chain, device.precision, device.gpu) : std::nullopt;
    // The kernel leaves its gradient in parts, of which a graph has none unless it has several.
    if (!layout || (chain->trains && graph.batch() <= layout->rows())) return std::nullopt;
    return Offer{PathKind::streaming, Schedule::fused,
                 streaming_microseconds(StepSize(graph, device), *layout)};
  }

  /// A fused plan with a task, and a part of the gradient, for each block.
  [[nodiscard]] PlannedStep plan(const GraphInParts& step, const DeviceFacts& device) const override {
    const KernelGraph whole = step(1);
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
    Plan plan = make_plan(step(blocks), machine, Schedule::fused);
    Source source = source_for(plan, chain, layout, device.gpu);
    return {PathKind::streaming, std::move(plan), std::move(source), std::bind_front(make_program, layout)};
  }
};

}  // namespace

std::unique_ptr<Path> make_path() { return std::make_unique<StreamingPath>(); }

}  // namespace sprintnn::cuda::streaming
