#include "backend/cuda/paths/streaming/layout.hpp"

#include <algorithm>
#include <utility>

#include "backend/cuda/kernels/streaming/arguments.hpp"
#include "backend/cuda/kernels/warp_cover.hpp"
#include "backend/cuda/paths/streaming/bf16_layout.hpp"

namespace sprintnn::cuda::streaming {
namespace {

constexpr int kAllRegisters = 255;
constexpr int kMostTrainingTiles = 8;
constexpr int kMostPredictionTiles = 16;
constexpr int kMostTargetTiles = 4;

/// Training keeps every layer's activations, and a prediction takes turns between two places.
std::optional<Layout> lay_out_fp32(const KernelGraph& graph, const DenseChain& chain,
                                   const GpuProperties& gpu) {
  // The registers for the sums and factors of the product in hand.
  constexpr int kProductRegisters = 50;
  const bool training = chain.trains;
  Layout layout{.precision = Precision::fp32,
                .weights = {graph, Precision::fp32},
                .warpgroups = kPatchWarps / kWarpgroupWarps,
                .passes = training ? 1 : 0};
  const PackedLayout& weights = layout.weights;
  int end = static_cast<int>(weights.tiles) * kFragmentBytes;
  const auto take = [&](int columns) {
    return std::exchange(end, end + kPatchWarps * tiles_in(columns) * kFragmentBytes);
  };
  const int widest = chain.widest();
  if (!training && end + 2 * kPatchWarps * tiles_in(widest) * kFragmentBytes > gpu.shared_bytes) {
    for (const LayerLayout& layer : weights.layers) {
      layout.stage_bytes = std::max(layout.stage_bytes,
                                    tiles_in(layer.outputs) * (tiles_in(layer.inputs) + 1) * kFragmentBytes);
    }
    end = 2 * layout.stage_bytes;
  }
  std::array places{take(training ? chain.inputs() : widest), 0};
  if (!training) places[1] = layout.stage_bytes > 0 ? places[0] : take(widest);
  int registers = 0;
  for (int layer = 0; layer < chain.depth(); ++layer) {
    const LayerShape& shape = chain.links[layer].shape;
    if (training) places[1] = take(shape.outputs);
    layout.layers.push_back({.input = places[0], .delta = places[1]});
    std::swap(places[0], places[1]);
    const WarpCover slopes = cover_patch(kPatchWarps, tiles_in(shape.outputs), true);
    const WarpCover gradient = cover_patch(tiles_in(shape.outputs), tiles_in(shape.inputs), true);
    registers += kSumRegisters * ((layer + 1 < chain.depth() ? slopes.down * slopes.across : 0) +
                                  gradient.down * gradient.across + 1);
  }
  if (end > gpu.shared_bytes || (training && registers + kProductRegisters > kAllRegisters))
    return std::nullopt;
  layout.shared_bytes = end;
  // A second block computes while the first gathers.
  if (!training && widest <= kWarpgroupRows &&
      2 * (end + kReservedBytes) <= gpu.shared_bytes + kReservedBytes)
    layout.blocks = 2;
  return layout;
}

}  // namespace

int Layout::rows() const { return warpgroups * kWarpgroupRows; }

std::optional<Layout> lay_out(const KernelGraph& graph, const DenseChain& chain, Precision precision,
                              const GpuProperties& gpu) {
  const bool training = chain.trains;
  const int widest = tiles_in(chain.widest());
  if (widest > (training ? kMostTrainingTiles : kMostPredictionTiles)) return std::nullopt;
  if (training && tiles_in(chain.outputs()) > kMostTargetTiles) return std::nullopt;

  if (precision == Precision::fp32)
    return widest <= kMostTrainingTiles ? lay_out_fp32(graph, chain, gpu) : std::nullopt;

  return lay_out_bf16(graph, chain, gpu);
}

}  // namespace sprintnn::cuda::streaming
