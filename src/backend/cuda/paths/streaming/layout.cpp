#include "backend/cuda/paths/streaming/layout.hpp"

#include <algorithm>
#include <utility>

#include "backend/cuda/kernels/streaming/arguments.hpp"
#include "backend/cuda/kernels/warp_cover.hpp"

namespace sprintnn::cuda::streaming {
namespace {

constexpr int kTileBytes = kTileArea * 2;
/// A thread's registers for a tile of sums, and for that and its bfloat16 form.
constexpr int kSumRegisters = 8;
constexpr int kChainRegisters = 12;
constexpr int kAllRegisters = 255;
constexpr int kFreeRegisters = kAllRegisters - 40;
constexpr int kMostTrainingTiles = 8;
constexpr int kMostPredictionTiles = 16;
constexpr int kMostTargetTiles = 4;
/// What the driver keeps of shared memory for each block.
constexpr int kReservedBytes = 1024;

class Placer {
 public:
  Placer(const DenseChain& chain, Layout& layout)
      : chain_(chain), layout_(layout), warps_(layout.warpgroups * kWarpgroupWarps) {}

  int take(int bytes) { return std::exchange(end_, end_ + round_up(bytes, 128)); }

  void place_weights(bool training) {
    layout_.ones = take(kTileBytes);
    for (int layer = 0; layer < chain_.depth(); ++layer) {
      LayerPlaces& places = layout_.layers.emplace_back();
      places.weights = take(inputs(layer) * outputs(layer) * kTileBytes);
      places.biases = take(outputs(layer) * kTile * static_cast<int>(sizeof(float)));
      const bool keeps_slopes =
          training && layer + 1 < chain_.depth() && chain_.links[layer].activation != Activation::relu;
      if (keeps_slopes) places.slopes = take(outputs(layer) * warps_ * kTileBytes);
    }
    layout_.shared_bytes = end_;
  }

  /// Each pass takes as many layers as fit. Returns whether every layer fits one.
  bool divide_into_passes(int registers, int shared_bytes) {
    const int start = end_;
    int used = 0;
    for (int layer = 0; layer < chain_.depth(); ++layer) {
      LayerPlaces& places = layout_.layers[layer];
      const int upright = ceil_div(outputs(layer), warps_) * inputs(layer);
      const int swapped = ceil_div(inputs(layer), warps_) * outputs(layer);
      places.swapped = swapped < upright;
      const int needed = kSumRegisters * (std::min(upright, swapped) + ceil_div(outputs(layer), warps_));
      // A product reads whole blocks of 64 columns, even past a tensor's end.
      const int reach = std::max(inputs(layer) + round_up(outputs(layer), kWarpgroupWarps),
                                 round_up(inputs(layer), kWarpgroupWarps)) *
                        warps_ * kTileBytes;
      if (layer == 0 || used + needed > registers || end_ + reach > shared_bytes) {
        ++layout_.passes;
        used = 0;
        end_ = start;
      }
      used += needed;
      layout_.shared_bytes = std::max(layout_.shared_bytes, end_ + reach);
      places.pass = layout_.passes - 1;
      places.input = take(inputs(layer) * warps_ * kTileBytes);
      places.delta = take(outputs(layer) * warps_ * kTileBytes);
      if (used > registers) return false;
    }
    return true;
  }

 private:
  [[nodiscard]] int inputs(int layer) const { return tiles_in(chain_.links[layer].shape.inputs); }
  [[nodiscard]] int outputs(int layer) const { return tiles_in(chain_.links[layer].shape.outputs); }

  const DenseChain& chain_;
  Layout& layout_;
  int warps_;
  int end_ = 0;
};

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
  if (!gpu.target.hopper || widest > (training ? kMostTrainingTiles : kMostPredictionTiles))
    return std::nullopt;
  if (training && tiles_in(chain.outputs()) > kMostTargetTiles) return std::nullopt;

  if (precision == Precision::fp32)
    return widest <= kMostTrainingTiles ? lay_out_fp32(graph, chain, gpu) : std::nullopt;

  // As many warpgroups on a multiprocessor as the registers allow, so that one multiplies while another
  // activates.
  const bool narrow = widest <= kWarpgroupWarps;
  // wgmma reads the same tiles either way round, so there are no transposed ones.
  Layout layout{.weights = {graph, precision, false}, .warpgroups = 2, .blocks = narrow ? 2 : 1};
  if (training && narrow) layout.warpgroups = 1;
  if (!training && !narrow && widest <= kMostTrainingTiles) layout.warpgroups = 3;
  const int shared_bytes = (gpu.shared_bytes + kReservedBytes) / layout.blocks - kReservedBytes;
  Placer placer(chain, layout);
  placer.place_weights(training);
  const int registers = kFreeRegisters - kChainRegisters * widest - chain.depth() * ceil_div(widest, 4);
  if (training && !placer.divide_into_passes(registers, shared_bytes)) return std::nullopt;
  return layout.shared_bytes <= shared_bytes ? std::optional(layout) : std::nullopt;
}

}  // namespace sprintnn::cuda::streaming
