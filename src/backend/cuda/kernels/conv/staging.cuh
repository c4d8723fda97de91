// What the staged convolutions share. Their operands pass through shared memory a stage at a time, copied
// asynchronously while earlier stages are multiplied. The copies also gather the windows and supply the
// padding's zeros, so neither is ever stored in global memory.
#pragma once

#include "backend/cuda/kernels/conv/lines.cuh"
#include "backend/cuda/kernels/wgmma.cuh"

namespace sprintnn::cuda::conv {

/// Which line a term of a site reads, for a layer of stride 1. Backward, the window is mirrored and slides
/// over the deltas. If the outputs are `Pooled`, the sites go by squares of 2 × 2, and leave out an odd last
/// row or column.
template <class Layer, bool Backward, bool Pooled = false>
struct Taps {
  using Y = typename Layer::Y;
  using X = typename Layer::X;
  static constexpr int kTaps = Y::kSize * X::kSize;
  /// The channels of the maps that are read.
  static constexpr int kDepth = Backward ? Layer::kFilters : Layer::kChannels;
  static constexpr bool kPooled = Pooled;
  static constexpr unsigned kSites = Backward ? Y::kIn * X::kIn
                                     : Pooled ? Y::kOut / 2 * (X::kOut / 2) * 4
                                              : Y::kOut * X::kOut;
  static constexpr FilterLayout layout() {
    return (Backward ? FilterLayout::backward : FilterLayout::forward)(Layer::kChannels, kTaps,
                                                                       Layer::kFilters);
  }

  /// A site's place in those maps, or how far a term reaches from there.
  struct Point {
    int line;
    int y;
    int x;
  };

  static __forceinline__ Point site(unsigned index) {
    constexpr int kAcross = Backward ? X::kIn : X::kOut;
    constexpr int kSquaresAcross = Pooled ? kAcross / 2 : 1;
    const auto pack = static_cast<int>(index / kSites);
    const unsigned square = index % kSites / 4;
    const auto y =
        static_cast<int>(Pooled ? square / kSquaresAcross * 2 + index / 2 % 2 : index % kSites / kAcross);
    const auto x = static_cast<int>(Pooled ? square % kSquaresAcross * 2 + index % 2 : index % kAcross);
    constexpr bool kKeepsSize = !Pooled && Y::kIn == Y::kOut && X::kIn == X::kOut;
    return {(kKeepsSize ? static_cast<int>(index) : (pack * kHeight + y) * kWidth + x) * kDepth, y, x};
  }

  static __forceinline__ Point term(unsigned tap, unsigned channel) {
    const int y = (Backward ? -1 : 1) * (static_cast<int>(tap / X::kSize) * Y::kDilation - Y::kBefore);
    const int x = (Backward ? -1 : 1) * (static_cast<int>(tap % X::kSize) * X::kDilation - X::kBefore);
    return {(y * kWidth + x) * kDepth + static_cast<int>(channel), y, x};
  }

  static __forceinline__ bool is_inside(const Point& site, const Point& term) {
    return static_cast<unsigned>(site.y + term.y) < kHeight &&
           static_cast<unsigned>(site.x + term.x) < kWidth;
  }

  /// A bit for each tap that does not fall in the padding.
  static __forceinline__ unsigned taps_inside(const Point& site) {
    static_assert(kTaps <= kMostStagedTaps);
    unsigned bits = 0;
    unrolled<kTaps>([&](int tap) { bits |= is_inside(site, term(tap, 0)) ? 1U << tap : 0; });
    return bits;
  }

 private:
  static constexpr int kHeight = Backward ? Y::kOut : Y::kIn;
  static constexpr int kWidth = Backward ? X::kOut : X::kIn;
};

/// Starts to copy a line to shared memory, or zeros if it is not `present`. One that will be `Reread`, as
/// those of overlapping windows are, also stays in the first-level cache.
template <bool Reread>
__forceinline__ void stage_line(Line* to, const void* lines, int index, bool present) {
#define SPRINTNN_COPY(cache)                                                        \
  asm volatile("{.reg .pred p; setp.eq.u32 p, %2, 0; cp.async." cache               \
               ".shared.global [%0], [%1], 16, p;}" ::"r"(shared_address(to)),      \
               "l"(static_cast<const Line*>(lines) + index), "r"(unsigned{present}) \
               : "memory")
  if constexpr (Reread) {  // NOLINT(bugprone-branch-clone): the instructions differ.
    SPRINTNN_COPY("ca");
  } else {
    SPRINTNN_COPY("cg");
  }
#undef SPRINTNN_COPY
}

/// How the threads share `Rows` × `Columns` lines of a stage. Each keeps to one column.
template <int Rows, int Columns, int Pitch = Columns>
struct StageLines {
  static constexpr int kAtOnce = tiled::kComputeWarps * kLanes / Columns;
  static constexpr int kEach = ceil_div(Rows, kAtOnce);

  static int column() { return static_cast<int>(threadIdx.x % Columns); }
  static int row(int i) { return static_cast<int>(threadIdx.x / Columns) + i * kAtOnce; }

  /// Calls `visit(i, place)` for the thread's lines.
  static __forceinline__ void for_each(Line* stage, const auto& visit) {
    constexpr bool kEven = tiled::kComputeWarps * kLanes % Columns == 0;
    unrolled<kEach>([&](int i) {
      if ((kEven || row(0) < kAtOnce) && ((i + 1) * kAtOnce <= Rows || row(i) < Rows))
        visit(i, stage + row(i) * Pitch + column());
    });
  }
};

/// Takes `count` stages of `Lines` lines through the staging memory. `load(stage)` starts the copies of the
/// next one, and `advance()` moves on to the one after. `multiply(stage)` takes each once it has landed, and
/// `finish()` follows. The loads go on for a few stages past the end, and must then read nothing: without a
/// branch, their arithmetic can hide between the products.
template <int Lines, bool ByWarpgroups>
__forceinline__ void run_stages(Line* staging, int count, const auto& load, const auto& advance,
                                const auto& multiply, const auto& finish) {
  static_assert(Lines <= most_stage_lines(ByWarpgroups));
  constexpr int kStages = kStagingLines / Lines < 6 ? kStagingLines / Lines : 6;
  // A warpgroup's products go on until it starts those of the next stage.
  constexpr int kAhead = kStages - (ByWarpgroups ? 2 : 1);
  int full = 0;
  int free = 0;
  const auto step_on = [](int& place) { place = place == (kStages - 1) * Lines ? 0 : place + Lines; };
  const auto start_loading = [&] {
    load(staging + free);
    asm volatile("cp.async.commit_group;" ::: "memory");
    step_on(free);
  };
  // Slower warps may still be reading this memory for the task before.
  sync_warps(tiled::kComputeWarps);
#pragma unroll 1
  for (int stage = 0; stage < kAhead; ++stage) {
    start_loading();
    advance();
  }
#pragma unroll 1
  for (int done = 0; done < count; ++done) {
    asm volatile("cp.async.wait_group %0;" ::"n"(kAhead - 1) : "memory");
    if constexpr (ByWarpgroups) show_to_products();
    // Shows every thread's copies, and frees the stage that the next load overwrites.
    sync_warps(tiled::kComputeWarps);
    // Copies that start only after the products make a convolution a tenth slower.
    start_loading();
    multiply(staging + full);
    step_on(full);
    advance();
    finish();
  }
  asm volatile("cp.async.wait_all;" ::: "memory");
}

/// The right factor of a stage in bfloat16, as blocks of 8 terms × 8 columns that each fill eight lines.
/// Those are `TermPitch` lines apart along the terms, and `ColumnPitch` across.
template <int TermPitch, int ColumnPitch>
struct StagedFactor {
  const Line* first;

  /// Describes to wgmma the 16 terms of `step`, from this tile of columns on.
  template <bool ByColumns>
  [[nodiscard]] unsigned long long factor(int tile, int step) const {
    return matrix_descriptor<TermPitch, ColumnPitch>(shared_address(first),
                                                     2 * (step * TermPitch + tile * ColumnPitch));
  }

  /// With `ByColumns` a line is one term of eight columns, and otherwise eight terms of one.
  template <bool ByColumns>
  [[nodiscard]] __forceinline__ Line load(int tile, int step) const {
    const int terms = 2 * step + (ByColumns ? lane() / 8 % 2 : lane() / 16);
    const int columns = 2 * tile + (ByColumns ? lane() / 16 : lane() / 8 % 2);
    return Bf16::load_lines<ByColumns>(
        shared_address(first + terms * TermPitch + columns * ColumnPitch + lane() % 8));
  }
};

/// A `WarpGrid` whose warps multiply in fours, with Hopper's wgmma.
template <class Grid>
struct InWarpgroups : Grid {
  static_assert(Grid::kDown == 1 && Grid::kRows % 4 == 0);
  static constexpr bool kUsesWgmma = true;
};

/// A warp's tiles of a patch.
template <class Grid>
struct WarpTiles {
  static constexpr bool kByWarpgroups = requires { Grid::kUsesWgmma; };

  Fragment tiles[Grid::kDown][Grid::kAcross]{};

  /// Adds `Steps` × 16 terms on the tensor cores. `left(m, step)` loads a tile of the left factor, and
  /// `right` is a `StagedFactor` that starts at the warp's columns.
  template <int Steps, bool ByColumns, class Right>
  __forceinline__ void add(const auto& left, const Right& right) {
    if constexpr (kByWarpgroups) {
      // The products of the stage before still read the registers that these loads overwrite.
      settle();
      Line loaded[Steps];
      unrolled<Steps>([&](int step) { loaded[step] = left(0, step); });
      begin_products();
      unrolled<Steps>(
          [&](int step) { start_products<Right, ByColumns>(tiles[0], loaded[step], step, right); });
      commit_products();
    } else {
      unrolled<Steps>([&](int step) {
        Line loaded[Grid::kDown];
        unrolled<Grid::kDown>([&](int m) { loaded[m] = left(m, step); });
        unrolled<Grid::kAcross>([&](int n) {
          const Line columns = right.template load<ByColumns>(n, step);
          unrolled<Grid::kDown>([&](int m) { Bf16::multiply_tiles(tiles[m][n], loaded[m], columns); });
        });
      });
    }
  }

  /// Waits for the products that are under way, after which the tiles may be read.
  __forceinline__ void settle() {
    if constexpr (kByWarpgroups) {
      await_products();
      pin(tiles[0]);
    }
  }
};

}  // namespace sprintnn::cuda::conv
