// Register-blocked tile products. Included once for each instruction set.
#if defined(SPRINTNN_CPU_PRODUCT_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef SPRINTNN_CPU_PRODUCT_INL
#undef SPRINTNN_CPU_PRODUCT_INL
#else
#define SPRINTNN_CPU_PRODUCT_INL
#endif

#include <hwy/cache_control.h>

#include "backend/cpu/register_block-inl.hpp"
#include "backend/cpu/tile_matrix.hpp"
#include "backend/cpu/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace sprintnn::cpu::HWY_NAMESPACE {

/// The tiles, side by side, that one product may compute: as many as leave the sums in registers.
constexpr int kMostPanels = kVectorsPerRow == 1 ? 3 : 1;

/// How many panels to take next, of `left`, so that the last group is not a lone one.
constexpr int panels_to_take(Index left) {
  return static_cast<int>(kMostPanels == 3 && left == 4 ? 2 : std::min<Index>(left, kMostPanels));
}

/// Starts taking a tile's lines from the cores that have read them, so that later stores need not wait.
HWY_INLINE void claim(const float* tile) {
  for (const float* line = tile; line < tile + kTileArea; line += kTile) {
#if HWY_ARCH_X86
    // Highway's instruction sets do not include it, so the built-in would only read.
    asm volatile("prefetchw %0" ::"m"(*line));
#else
    __builtin_prefetch(line, 1);
#endif
  }
}

enum class Left {
  rows,    ///< A row of tiles, whose columns are the terms.
  columns  ///< One panel, whose rows are the terms: the product takes its transpose.
};

/// result = start + left × right, for 16 rows and a few panels. Each view begins at its first tile.
struct Product {
  TileView left;
  TileView right;
  Index terms;
  const float* start;  ///< The first panel's starting row, with the others at `right`'s stride; or null.
  TileView result;
  bool rectifies = false;  ///< Applies ReLU while the sums are in registers.
};

// NOLINTBEGIN(modernize-avoid-c-arrays): std::array is compiled without this instruction set.
template <Left kLeft, int kFirstRow, int kRows, int kPanels>
HWY_INLINE void multiply_rows(const Product& product) {
  constexpr int kVectors = kPanels * kVectorsPerRow;
  // Only AVX-512 outruns the processor's own prefetcher, and only the first block of rows misses.
  constexpr int kPrefetchedPanels = kVectorsPerRow == 1 && kFirstRow == 0 ? kPanels : 0;
  constexpr Index kPrefetchTerms = 32;
  constexpr int kRowStep = kLeft == Left::rows ? kTile : 1;
  constexpr int kTermStep = kLeft == Left::rows ? 1 : kTile;
  const Floats floats;
  const auto place = [](int vector, Index panel_stride) {
    return vector / kVectorsPerRow * panel_stride + Index{vector % kVectorsPerRow} * kLanes;
  };
  const Index right_stride = product.right.panel_stride;

  Vector sums[kRows][kVectors];
#pragma GCC unroll 16
  for (int v = 0; v < kVectors; ++v) {
    const Vector start = product.start != nullptr ? hn::Load(floats, product.start + place(v, right_stride))
                                                  : hn::Zero(floats);
#pragma GCC unroll 16
    for (int row = 0; row < kRows; ++row) sums[row][v] = start;
  }

  const float* right = product.right.data;
  const float* left_tile = product.left.data + Index{kFirstRow} * kRowStep;
  const Index run = kLeft == Left::rows ? kTile : product.terms;
  for (Index done = 0; done < product.terms; done += run, left_tile += product.left.panel_stride) {
    const float* const end = left_tile + std::min(run, product.terms - done) * kTermStep;
    // GCC spills sums if it sees four terms at once. This unrolls them in a later pass.
#pragma GCC unroll 4
    for (const float* left = left_tile; left < end; left += kTermStep, right += kTile) {
#pragma GCC unroll 4
      for (int panel = 0; panel < kPrefetchedPanels; ++panel)
        hwy::Prefetch(right + panel * right_stride + kPrefetchTerms * kTile);
      Vector factors[kVectors];
#pragma GCC unroll 16
      for (int v = 0; v < kVectors; ++v) factors[v] = hn::Load(floats, right + place(v, right_stride));
      add_term<kRowStep>(floats, left, factors, sums);
    }
  }

  if (product.rectifies) {
#pragma GCC unroll 32
    for (int i = 0; i < kRows * kVectors; ++i)
      sums[i / kVectors][i % kVectors] = Relu::at(Real(sums[i / kVectors][i % kVectors])).value.v;
  }
  const TileView result = product.result;
#pragma GCC unroll 16
  for (int row = 0; row < kRows; ++row) {
#pragma GCC unroll 16
    for (int v = 0; v < kVectors; ++v) {
      hn::Store(sums[row][v], floats,
                result.data + Index{kFirstRow + row} * kTile + place(v, result.panel_stride));
    }
  }
}
// NOLINTEND(modernize-avoid-c-arrays)

/// Covers the tile's rows from `kFirstRow` in even blocks: 8 + 8 with AVX-512 and several panels, 6 + 5 + 5
/// with AVX2.
template <Left kLeft, int kPanels, int kFirstRow = 0>
HWY_INLINE void multiply_panels(const Product& product) {
  constexpr int kMostRows = kVectorsPerRow == 1 ? (kPanels == 1 ? 16 : 8) : std::max(12 / kVectorsPerRow, 1);
  constexpr int kRemaining = kTile - kFirstRow;
  constexpr int kRows = ceil_div(kRemaining, ceil_div(kRemaining, kMostRows));
  multiply_rows<kLeft, kFirstRow, kRows, kPanels>(product);
  if constexpr (kRows < kRemaining) multiply_panels<kLeft, kPanels, kFirstRow + kRows>(product);
}

template <Left kLeft, int kPanels = kMostPanels>
HWY_NOINLINE void multiply(const Product& product, int panels) {
  if constexpr (kPanels > 1) {
    if (panels < kPanels) return multiply<kLeft, kPanels - 1>(product, panels);
  }
  multiply_panels<kLeft, kPanels>(product);
}

}  // namespace sprintnn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
