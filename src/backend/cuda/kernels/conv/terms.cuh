// A convolution and its transpose as matrix products whose right factor is never built. Each says which line
// a term of a site reads: `start(site, run) + offset(term)`.
#pragma once

#include "backend/cuda/kernels/conv/lines.cuh"

namespace sprintnn::cuda::conv {

/// The input is padded already.
template <class Layer>
struct ForwardTerms {
  using Y = typename Layer::Y;
  using X = typename Layer::X;
  static constexpr FilterLayout layout() {
    return FilterLayout::forward(Layer::kChannels, Y::kSize * X::kSize, Layer::kFilters);
  }
  static constexpr unsigned kPhases = 1;
  static constexpr unsigned kSites = Y::kOut * X::kOut;
  /// This many terms at a time read neighbouring lines.
  static constexpr unsigned kChunk = Layer::kChannels * (X::kDilation == 1 ? X::kSize : 1);
  /// The lines from one site to the next.
  static constexpr unsigned kPitch = Layer::kChannels * X::kStride;
  static constexpr bool kHasBiases = true;
  static constexpr bool kHasGaps = false;

  static constexpr unsigned offset(unsigned term) {
    constexpr unsigned kRow = Layer::kChannels * X::kSize;
    constexpr unsigned kColumnGap = (X::kDilation - 1) * Layer::kChannels;
    constexpr unsigned kRowGap = (Y::kDilation * X::kIn - X::kDilation * X::kSize) * Layer::kChannels;
    return term + term / Layer::kChannels * kColumnGap + term / kRow * kRowGap;
  }

  static void for_each_run(unsigned /*phase*/, const auto& visit) { visit(0, 0, 0); }

  static int start(unsigned site, int /*down*/ = 0, int /*across*/ = 0) {
    const unsigned y = site / kSites * Y::kIn + site % kSites / X::kOut * Y::kStride;
    return static_cast<int>((y * X::kIn + site % X::kOut * X::kStride) * Layer::kChannels);
  }

  static int result(unsigned /*phase*/, unsigned site) { return static_cast<int>(site); }
};

/// The positions of the input fall into phases by their remainders after the stride. Those of one phase are
/// reached by the same taps, so a stride costs no products with zero.
template <class Layer>
struct BackwardTerms {
  using Y = typename Layer::Y;
  using X = typename Layer::X;
  static constexpr FilterLayout layout() {
    return FilterLayout::backward(Layer::kChannels, Y::kSize * X::kSize, Layer::kFilters);
  }
  static constexpr unsigned kPhasesAcross = X::kStride < X::kIn ? X::kStride : X::kIn;
  static constexpr unsigned kPhases = (Y::kStride < Y::kIn ? Y::kStride : Y::kIn) * kPhasesAcross;
  static constexpr unsigned kAcross = ceil_div(X::kIn, X::kStride);
  static constexpr unsigned kSites = ceil_div(Y::kIn, Y::kStride) * kAcross;
  static constexpr unsigned kChunk = Layer::kFilters;
  static constexpr unsigned kPitch = Layer::kFilters;
  static constexpr bool kHasBiases = false;
  /// `start` is negative where a tap falls off the maps.
  static constexpr bool kHasGaps = true;

  static constexpr unsigned offset(unsigned term) { return term; }

  /// Calls `visit(run, down, across)` for the phase's taps, with how far each reaches from a site.
  static __forceinline__ void for_each_run(unsigned phase, const auto& visit) {
    for_each_tap<Y>(phase / kPhasesAcross, [&](int y, int down) {
      for_each_tap<X>(phase % kPhasesAcross,
                      [&](int x, int across) { visit(y * X::kSize + x, down, across); });
    });
  }

  static int start(unsigned site, int down, int across) {
    const unsigned y = site % kSites / kAcross + down;
    const unsigned x = site % kAcross + across;
    if (y >= Y::kOut || x >= X::kOut) return -1;
    return static_cast<int>(((site / kSites * Y::kOut + y) * X::kOut + x) * Layer::kFilters);
  }

  /// Negative beyond the edge, which the later phases reach sooner.
  static int result(unsigned phase, unsigned site) {
    const unsigned y = site % kSites / kAcross * Y::kStride + phase / kPhasesAcross;
    const unsigned x = site % kAcross * X::kStride + phase % kPhasesAcross;
    return y < Y::kIn && x < X::kIn ? static_cast<int>((site / kSites * Y::kIn + y) * X::kIn + x) : -1;
  }

 private:
  template <class Axis>
  static __forceinline__ void for_each_tap(int phase, const auto& visit) {
    constexpr bool kRegular = Axis::kDilation == 1;
#pragma unroll 1
    for (int tap = kRegular ? phase : 0; tap < Axis::kSize; tap += kRegular ? Axis::kStride : 1) {
      const unsigned reach = tap * Axis::kDilation + Axis::kStride - phase;
      if (kRegular || reach % Axis::kStride == 0) visit(tap, 1 - static_cast<int>(reach / Axis::kStride));
    }
  }
};

}  // namespace sprintnn::cuda::conv
