// How eight warps share a patch of tiles. Compiled on both sides.
#pragma once

#include "core/arithmetic.hpp"

namespace sprintnn::cuda {

constexpr int kPatchWarps = 8;

/// The warps form a grid `warps_down` high, and each takes `down` × `across` tiles.
struct WarpCover {
  int warps_down = 0;
  int down = 0;
  int across = 0;
};

/// The fewest sums each, and then the fewest loads. In float32 a tile of the right factor takes four times as
/// long to load as one of the left.
constexpr WarpCover cover_patch(int rows, int columns, bool float32) {
  const auto cost = [&](const WarpCover& c) {
    return 32 * c.down * c.across + c.down + (float32 ? 4 : 1) * c.across;
  };
  WarpCover best;
  for (int warps_down = 1; warps_down <= kPatchWarps; warps_down *= 2) {
    const WarpCover cover{warps_down, ceil_div(rows, warps_down),
                          ceil_div(columns, kPatchWarps / warps_down)};
    if (warps_down == 1 || cost(cover) < cost(best)) best = cover;
  }
  return best;
}

template <int WarpsDown, int Down, int Across>
struct WarpGrid {
  static constexpr int kDown = Down;
  static constexpr int kAcross = Across;
  /// The tiles of all the warps together.
  static constexpr int kRows = WarpsDown * Down;
  static constexpr int kColumns = kPatchWarps / WarpsDown * Across;

  static int row(int warp, int m) { return warp % WarpsDown * Down + m; }
  static int column(int warp, int n) { return warp / WarpsDown * Across + n; }
};

}  // namespace sprintnn::cuda
