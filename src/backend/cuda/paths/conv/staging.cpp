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

bool fuses_pooling(const LayerShape& layer, const LayerShape& pool) {
  constexpr Slide kHalving{.size = 2, .stride = 2};
  return suits_staging(layer) && pool.kind == LayerKind::max_pool && pool.window.y == kHalving &&
         pool.window.x == kHalving;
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

/// Whether the warps can work in fours, each with a tile of rows and the same columns.
bool forms_warpgroups(const Load& load, const WarpCover& cover) {
  return load.has_wgmma && cover.down == 1 && cover.warps_down % 4 == 0;
}

std::string staged_grid(const Load& load, const WarpCover& cover) {
  return forms_warpgroups(load, cover) ? fmt::format("InWarpgroups<{}>", grid_type(cover)) : grid_type(cover);
}

}  // namespace

bool is_staged(const Plan& plan, int layer) {
  return plan.schedule != Schedule::fused && suits_staging(plan.graph.shapes.layers[layer]);
}

LoweringChoices staged_lowering() { return {.pads_itself = suits_staging, .fuses_pooling = fuses_pooling}; }

std::string staged_shape(const Load& load, int channels, Index terms, Index sites, bool pools) {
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
    const bool by_warpgroups = forms_warpgroups(load, cover);
    if (stage.lines() > most_stage_lines(by_warpgroups) || cover.down * cover.across > kMostTiles) return;
    // A window's four sites must be in one warp.
    if (pools && cover.across * packs_in_tile(load.precision) < 4) return;
    const Index patches =
        ceil_div(sites * load.packs, stage.sites()) * ceil_div(tiles_in(channels), stage.channel_tiles);
    const Index cycles = ceil_div(terms, at_once) *
                         (at_once / kTile * step_cycles(cover, stage, by_warpgroups) + kBarrierCycles);
    quickest.consider(ceil_div(patches, load.shares) * (cycles + kEpilogueCycles),
                      fmt::format("{}, {}", staged_grid(load, cover), at_once));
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

std::string staged_gradient_grid(const Load& load, int rows, int columns) {
  if (!load.has_wgmma || rows < 3)
    return staged_grid(load, cover_patch(rows, columns, load.precision == Precision::fp32));
  // One instruction takes four tiles of columns in less time than three take one each.
  const auto in_fours = [](int tiles) { return tiles % 4 == 3 ? tiles + 1 : tiles; };
  return staged_grid(
      load, rows > 4 ? WarpCover{8, 1, in_fours(columns)} : WarpCover{4, 1, in_fours(ceil_div(columns, 2))});
}

}  // namespace sprintnn::cuda::conv
