#include "backend/cuda/paths/conv/staging.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "backend/cuda/paths/source_text.hpp"

namespace sprintnn::cuda::conv {
namespace {

/// With fewer filters a line is used too seldom to repay its copy. With a stride, most of the backward
/// products would be with zeros.
bool suits_staging(const LayerShape& layer) {
  constexpr int kFewestFilters = 32;
  return layer.kind == LayerKind::convolution && layer.outputs >= kFewestFilters &&
         layer.window.taps() <= kMostStagedTaps && layer.window.y.stride == 1 && layer.window.x.stride == 1;
}

/// The kernels that read the padded maps read the maps themselves.
void bypass_pad(KernelGraph& graph, const op::Pad& pad) {
  for (Kernel& kernel : graph.kernels) {
    for (Access& read : kernel.reads) {
      if (read.tensor != pad.output) continue;
      read.tensor = pad.input;
      if (auto* slide = std::get_if<op::SlideWindow>(&kernel.operation)) slide->input = pad.input;
      if (auto* gradient = std::get_if<op::ConvolutionGradient>(&kernel.operation))
        gradient->input = pad.input;
    }
  }
}

/// The backward product writes only what the crop would keep, and applies its slope.
void merge_crop(Kernel& product, const Kernel& crop) {
  const auto& pad = std::get<op::Pad>(crop.operation);
  auto& slide = std::get<op::SlideWindowBackward>(product.operation);
  slide.input_delta = pad.output;
  slide.slope = pad.slope;
  product.depth = ceil_div(product.depth * product.columns, crop.columns);
  product.columns = crop.columns;
  product.writes = crop.writes;
  std::ranges::copy_if(crop.reads, std::back_inserter(product.reads),
                       [&](const Access& read) { return read.tensor != pad.input; });
}

/// The cycles of a multiprocessor for 16 terms of a patch. Only wgmma overlaps the products with the traffic
/// in shared memory.
Index step_cycles(const WarpCover& cover, const ProductStage& stage, bool by_warpgroups) {
  const int tiles = cover.down * cover.across;
  const int copied = stage.channel_tiles + 2 * stage.site_tiles;
  if (by_warpgroups) return std::max(16 * tiles, 32 + 8 * tiles + 4 * copied);
  if (stage.bf16) return 26 * tiles + 16 * (cover.down + cover.across) + 4 * copied;
  return 256 * tiles + 64 * cover.down + 128 * cover.across + 8 * copied;
}

}  // namespace

bool is_staged(const Plan& plan, int layer) {
  return plan.schedule != Schedule::fused && suits_staging(plan.graph.shapes.layers[layer]);
}

void absorb_padding(KernelGraph& graph) {
  const auto is_absorbed = [&](const Kernel& kernel) {
    const auto* pad = std::get_if<op::Pad>(&kernel.operation);
    return pad != nullptr && suits_staging(graph.shapes.layers[pad->layer]);
  };
  for (Kernel& kernel : graph.kernels) {
    if (!is_absorbed(kernel)) continue;
    const op::Pad pad = std::get<op::Pad>(kernel.operation);
    if (graph.tensors[pad.output].columns > graph.tensors[pad.input].columns) {
      bypass_pad(graph, pad);
    } else {
      const auto writes_it = [&](const Kernel& other) {
        return std::ranges::count(other.writes, pad.input, &Access::tensor) > 0;
      };
      merge_crop(*std::ranges::find_if(graph.kernels, writes_it), kernel);
    }
  }
  std::erase_if(graph.kernels, is_absorbed);
}

std::string staged_shape(const Load& load, int channels, Index terms, Index sites) {
  constexpr int kBarrierCycles = 100;
  constexpr int kEpilogueCycles = 300;
  // A block of ten warps leaves a thread 168 registers, of which a tile of sums takes eight. Sixteen tiles
  // spill.
  constexpr int kMostTiles = 8;
  const bool bf16 = load.precision == Precision::bf16;
  Quickest quickest;
  const auto consider = [&](const WarpCover& cover, int at_once) {
    const ProductStage stage{bf16, cover.warps_down * cover.down,
                             kPatchWarps / cover.warps_down * cover.across, at_once};
    const bool by_warpgroups = load.has_wgmma && forms_warpgroups(stage.channel_tiles, cover.down);
    if (stage.lines() > most_stage_lines(by_warpgroups) || cover.down * cover.across > kMostTiles) return;
    const Index patches =
        ceil_div(sites * load.packs, stage.sites()) * ceil_div(tiles_in(channels), stage.channel_tiles);
    const Index cycles = ceil_div(terms, at_once) *
                         (at_once / kTile * step_cycles(cover, stage, by_warpgroups) + kBarrierCycles);
    quickest.consider(ceil_div(patches, load.shares) * (cycles + kEpilogueCycles),
                      fmt::format("{}, {}", grid_type(cover), at_once));
  };
  for (const int warps_down : {1, 2, 4, 8}) {
    for (int down = bf16 ? 1 : 2; down <= 4; down *= 2) {
      for (const int across : {1, 2, 4, 8}) {
        for (const int at_once : {16, 32, 64}) consider({warps_down, down, across}, at_once);
      }
    }
  }
  return quickest.type();
}

WarpCover staged_gradient_cover(const Load& load, int rows, int columns) {
  if (!load.has_wgmma || rows < 3) return cover_patch(rows, columns, load.precision == Precision::fp32);
  // One instruction takes four tiles of columns in less time than three take one each.
  const auto in_fours = [](int tiles) { return tiles % 4 == 3 ? tiles + 1 : tiles; };
  return rows > 4 ? WarpCover{8, 1, in_fours(columns)} : WarpCover{4, 1, in_fours(ceil_div(columns, 2))};
}

}  // namespace sprintnn::cuda::conv
