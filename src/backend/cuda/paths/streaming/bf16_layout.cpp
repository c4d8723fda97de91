#include "backend/cuda/paths/streaming/bf16_layout.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "backend/cuda/kernels/streaming/arguments.hpp"
#include "backend/cuda/kernels/warp_cover.hpp"
#include "backend/cuda/paths/shared_arena.hpp"

namespace sprintnn::cuda::streaming {
namespace {

constexpr int kTileBytes = kTileArea * 2;

/// What a thread has left for the gradient, beside its addresses, the ReLUs' bits, and a layer's sums and
/// their bfloat16 form.
int registers_for_gradient(const DenseChain& chain) {
  constexpr int kFreeRegisters = 255 - 40;
  constexpr int kChainRegisters = 12;
  const int widest = tiles_in(chain.widest());
  return kFreeRegisters - kChainRegisters * widest - chain.depth() * ceil_div(widest, 4);
}

int shared_bytes_each(int blocks, const GpuProperties& gpu) {
  return (gpu.shared_bytes + kReservedBytes) / blocks - kReservedBytes;
}

class Placer {
 public:
  Placer(const DenseChain& chain, Layout& layout)
      : chain_(chain), layout_(layout), warps_(layout.warpgroups * kWarpgroupWarps) {}

  int take(int bytes) { return std::exchange(end_, end_ + round_up(bytes, 128)); }

  void place_weights(bool queued) {
    if (queued) layout_.queue_offset = take(kQueueSlots * kQueueTiles * kTileBytes);
    for (int layer = 0; layer < chain_.depth(); ++layer) {
      LayerPlaces& places = layout_.layers.emplace_back();
      if (!queued) places.weights = take(inputs(layer) * outputs(layer) * kTileBytes);
      places.biases = take(outputs(layer) * kTile * static_cast<int>(sizeof(float)));
      const bool keeps_slopes =
          chain_.trains && layer + 1 < chain_.depth() && chain_.links[layer].activation != Activation::relu;
      if (keeps_slopes) places.slopes = take(outputs(layer) * warps_ * kTileBytes);
    }
    layout_.shared_bytes = end_;
  }

  /// Each pass takes as many layers as fit. Returns whether every layer fits one.
  bool divide_for_wgmma(int registers, int shared_bytes) {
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

  /// The same where a delta lives only until its layer's gradient is summed.
  bool divide_for_mma(int registers, int shared_bytes) {
    for (int first = 0; first < chain_.depth(); ++layout_.passes) {
      int end = first;
      for (int used = 0; end < chain_.depth(); ++end) {
        const WarpCover cover = cover_patch(outputs(end), inputs(end), false);
        used += cover.down * (cover.across * kSumRegisters + kSumRegisters / 2);
        if (used > registers || place_pass(first, end + 1) > shared_bytes) break;
      }
      if (end == first) return false;
      layout_.shared_bytes = std::max(layout_.shared_bytes, place_pass(first, end));
      first = end;
    }
    return true;
  }

  /// The order is that of the kernel's products: term after term, and within a term tile after tile.
  void list_queue() {
    const auto add_product = [&](Index first_tile, int terms, int tiles, int panel) {
      for (int i = 0; i < round_up(terms * tiles, kQueueTiles); ++i)
        layout_.queue.push_back(first_tile + (i < terms * tiles ? i % tiles * panel + i / tiles : 0));
    };
    const std::vector<LayerLayout>& packed = layout_.weights.layers;
    for (int pass = 0; pass < std::max(1, layout_.passes); ++pass) {
      for (int layer = 0; layer < chain_.depth(); ++layer)
        add_product(packed[layer].forward_tiles, inputs(layer), outputs(layer), inputs(layer) + 1);
      for (int layer = chain_.depth() - 1;
           chain_.trains && layer > 0 && layout_.layers[layer - 1].pass >= pass; --layer)
        add_product(packed[layer].backward_tiles, outputs(layer), inputs(layer), outputs(layer));
      if (chain_.trains && pass == 0)
        add_product(packed[0].backward_tiles, outputs(0), tiles_in(chain_.returned_inputs), outputs(0));
      layout_.queue_starts.push_back(static_cast<int>(layout_.queue.size()) / kQueueTiles);
    }
  }

 private:
  /// Gives the layers from `first` to `end` to the next pass, and returns the end of their operands.
  int place_pass(int first, int end) {
    std::vector<Reservation> rooms;
    for (int layer = first; layer < end; ++layer) {
      rooms.push_back({Index{inputs(layer)} * warps_ * kTileBytes, 0, end - layer});
      rooms.push_back({Index{outputs(layer)} * warps_ * kTileBytes, end - layer, end - layer});
    }
    const auto bytes = static_cast<int>(place_reservations(rooms, end_));
    for (auto room = rooms.begin();
         LayerPlaces & places : std::span(layout_.layers).subspan(first, end - first)) {
      places.pass = layout_.passes;
      places.input = static_cast<int>(room++->offset);
      places.delta = static_cast<int>(room++->offset);
    }
    return bytes;
  }

  [[nodiscard]] int inputs(int layer) const { return tiles_in(chain_.links[layer].shape.inputs); }
  [[nodiscard]] int outputs(int layer) const { return tiles_in(chain_.links[layer].shape.outputs); }

  const DenseChain& chain_;
  Layout& layout_;
  int warps_;
  int end_ = 0;
};

/// As many warpgroups on a multiprocessor as the registers allow, so that one multiplies while another
/// activates.
std::optional<Layout> lay_out_wgmma(const KernelGraph& graph, const DenseChain& chain,
                                    const GpuProperties& gpu) {
  const int widest = tiles_in(chain.widest());
  const bool narrow = widest <= kWarpgroupWarps;
  // wgmma reads the same tiles either way round, so there are no transposed ones.
  Layout layout{.weights = {graph, Precision::bf16, false}, .warpgroups = 2, .blocks = narrow ? 2 : 1};
  if (chain.trains && narrow) layout.warpgroups = 1;
  if (!chain.trains && !narrow && widest <= 2 * kWarpgroupWarps) layout.warpgroups = 3;
  const int shared_bytes = shared_bytes_each(layout.blocks, gpu);
  Placer placer(chain, layout);
  layout.ones = placer.take(kTileBytes);
  placer.place_weights(false);
  if (chain.trains && !placer.divide_for_wgmma(registers_for_gradient(chain), shared_bytes))
    return std::nullopt;
  return layout.shared_bytes <= shared_bytes ? std::optional(layout) : std::nullopt;
}

std::optional<Layout> lay_out_mma(const KernelGraph& graph, const DenseChain& chain, bool queued,
                                  const GpuProperties& gpu) {
  Layout layout{.weights = {graph, Precision::bf16, queued}, .warpgroups = kPatchWarps / kWarpgroupWarps};
  if (layout.weights.tiles > std::numeric_limits<unsigned short>::max()) return std::nullopt;
  Placer placer(chain, layout);
  placer.place_weights(queued);
  if (chain.trains && !placer.divide_for_mma(registers_for_gradient(chain), gpu.shared_bytes))
    return std::nullopt;
  if (queued) placer.list_queue();
  if (!chain.trains && tiles_in(chain.widest()) <= kWarpgroupWarps &&
      layout.shared_bytes <= shared_bytes_each(2, gpu))
    layout.blocks = 2;
  return layout.shared_bytes <= gpu.shared_bytes ? std::optional(layout) : std::nullopt;
}

}  // namespace

std::optional<Layout> lay_out_bf16(const KernelGraph& graph, const DenseChain& chain,
                                   const GpuProperties& gpu) {
  if (gpu.target.hopper) return lay_out_wgmma(graph, chain, gpu);
  // A queue costs barriers, but the room that it frees may spare whole passes.
  std::optional<Layout> kept = lay_out_mma(graph, chain, false, gpu);
  std::optional<Layout> queued = lay_out_mma(graph, chain, true, gpu);
  return kept && (!queued || kept->passes <= queued->passes) ? kept : queued;
}

}  // namespace sprintnn::cuda::streaming
