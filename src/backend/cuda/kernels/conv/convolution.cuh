// Convolutions, forward and backward, with operands loaded straight into registers.
#pragma once

#include "backend/cuda/kernels/conv/terms.cuh"

namespace sprintnn::cuda::conv {

/// The most steps, up to `most`, that divide a loop evenly; all of a short one.
constexpr int unrolling(int steps, int most) {
  if (steps <= 5 * most / 2) return steps;
  while (steps % most != 0 && most > 2) --most;
  return most;
}

/// On the tensor cores. A warp takes eight sites and `Tiles` tiles of channels, and has one product for each
/// picture: channels × terms × sites. A lane then loads whole lines, and ends up with whole lines of sums.
template <class Terms, int Tiles>
class TensorProduct {
 public:
  static __forceinline__ void run(const auto& crew, const Operands& operands, const auto& finish) {
    constexpr unsigned kSets = ceil_div(kChannelTiles, Tiles);
    const unsigned sites = crew.packs * Terms::kSites;
    const unsigned eights = ceil_div(sites, 8);
    crew.for_each_unit(Terms::kPhases * eights * kSets, [&](unsigned unit) {
      const unsigned phase = Terms::kPhases > 1 ? unit / kSets / eights : 0;
      const unsigned first_site = 8 * (unit / kSets - phase * eights);
      TensorProduct product(operands, unit % kSets * Tiles);
      const unsigned site = min(first_site + site_in(threadIdx.x % kLanes / 4), sites - 1);
      Terms::for_each_run(phase, [&](int run, int down, int across) {
        product.add_run(run, Terms::start(site, down, across));
      });
      unrolled<2>([&](int column) {
        const unsigned own = first_site + site_in(threadIdx.x % 4 * 2 + column);
        const int result = own < sites ? Terms::result(phase, own) : -1;
        if (result >= 0) product.hand_over(column, result, finish);
      });
    });
  }

 private:
  static constexpr int kRuns = Terms::layout().runs;
  static constexpr unsigned kTerms = Terms::layout().terms;
  static constexpr unsigned kChannels = Terms::layout().channels;
  static constexpr unsigned kChannelTiles = tiles_in(kChannels);
  static constexpr int kSteps = tiles_in(kTerms);
  static constexpr int kUnroll = unrolling(kSteps, 4);

  __forceinline__ TensorProduct(const Operands& operands, unsigned first_tile)
      : operands_(operands), first_tile_(first_tile) {
    const auto* biases = reinterpret_cast<const float*>(operands.weights + Terms::layout().bytes(true));
    unrolled<Tiles>([&](int m) {
      unrolled<4>([&](int i) {
        const float bias = Terms::kHasBiases ? biases[tile(m) * kTile + Fragment::row(i)] : 0;
        unrolled<8>([&](int picture) { sums_[m][picture][i] = bias; });
      });
    });
  }

  /// Two neighbouring columns load at once. Their sites are those whose lines are in different banks.
  static unsigned site_in(unsigned column) {
    constexpr unsigned kApart = Terms::kPitch % 2 == 1 ? 4 : Terms::kPitch % 4 == 2 ? 2 : 1;
    return column / (2 * kApart) * 2 * kApart + column % 2 * kApart + column / 2 % kApart;
  }

  /// The last set of tiles may repeat one, and ignores those sums.
  [[nodiscard]] unsigned tile(int m) const {
    return kChannelTiles % Tiles == 0 ? first_tile_ + m : min(first_tile_ + m, kChannelTiles - 1);
  }

  /// The line of term `first + t`, for lane t of each four. Padding terms have zero weights.
  static __forceinline__ unsigned offset(unsigned first) {
    const unsigned t = threadIdx.x % 4;
    const bool together = first % Terms::kChunk + 4 <= Terms::kChunk && first < kTerms;
    if (kUnroll == kSteps && together) return Terms::offset(first) + t;
    if (Terms::kChunk % kTile == 0) return Terms::offset(first / kTile * kTile) + first % kTile + t;
    return Terms::offset(min(first + t, kTerms - 1));
  }

  __forceinline__ void add_run(int run, int start) {
    const auto* weights = reinterpret_cast<const uint4*>(operands_.weights) + run * kSteps * kLanes + lane();
    const Line* const source = operands_.first + start;
#pragma unroll kUnroll
    for (int step = 0; step < kSteps; ++step) {
      Line lines[4]{};
      unrolled<4>([&](int j) {
        const unsigned first = step * kTile + 4 * j;
        if ((kUnroll < kSteps || first < kTerms) && (!Terms::kHasGaps || start >= 0))
          lines[j] = source[offset(first)];
      });
      uint4 left[Tiles];
      unrolled<Tiles>([&](int m) { left[m] = weights[(Index{tile(m)} * kRuns * kSteps + step) * kLanes]; });
      unrolled<8>([&](int picture) {
        const auto pair = [&](int j) {
          return __byte_perm(word_of(lines[j], picture / 2), word_of(lines[j + 1], picture / 2),
                             picture % 2 == 0 ? 0x5410 : 0x7632);
        };
        unrolled<Tiles>([&](int m) { Bf16::multiply_half(sums_[m][picture], left[m], pair(0), pair(2)); });
      });
    }
  }

  __forceinline__ void hand_over(int column, unsigned site, const auto& finish) const {
    unrolled<2 * Tiles>([&](int half) {
      const unsigned channel = first_tile_ * kTile + 8 * half + threadIdx.x % kLanes / 4;
      if (channel >= kChannels) return;
      finish(site, channel, Values<Bf16>::from([&](int picture) {
               return sums_[half / 2][picture][half % 2 * 2 + column];
             }));
    });
  }

  const Operands& operands_;
  unsigned first_tile_;
  float sums_[Tiles][8][4];
};

/// In float32. A thread takes `Sites` sites and `Quads` fours of channels. Neighbouring threads take the
/// same sites, so that one load of a line serves them all.
template <class Terms, int Quads, int Sites>
class FloatProduct {
 public:
  static __forceinline__ void run(const auto& crew, const Operands& operands, const auto& finish) {
    const unsigned sites = crew.packs * Terms::kSites;
    const unsigned apart = ceil_div(sites, Sites);
    crew.for_each_item(Terms::kPhases * apart * kSets, [&](unsigned item) {
      const unsigned phase = Terms::kPhases > 1 ? item / kSets / apart : 0;
      const auto site = [&](int i) { return item / kSets + (i - phase) * apart; };
      FloatProduct product(operands, item % kSets);
      Terms::for_each_run(phase, [&](int run, int down, int across) {
        int starts[Sites];
        unrolled<Sites>([&](int i) { starts[i] = Terms::start(min(site(i), sites - 1), down, across); });
        // A lone site has nothing to add where the tap falls off.
        if (Sites > 1 || starts[0] >= 0) product.add_run(run, starts);
      });
      unrolled<Sites>([&](int i) {
        const int result = site(i) < sites ? Terms::result(phase, site(i)) : -1;
        unrolled<4 * Quads>([&](int j) {
          if (result >= 0 && product.channel(j) < kChannels)
            finish(result, product.channel(j), product.sums_[i][j]);
        });
      });
    });
  }

 private:
  static constexpr unsigned kTerms = Terms::layout().terms;
  static constexpr unsigned kChannels = Terms::layout().channels;
  static constexpr unsigned kSets = ceil_div(kChannels, 8) * 2 / Quads;
  static constexpr int kPitch = Terms::layout().float_pitch() / 4;
  static constexpr int kUnroll = unrolling(Terms::kChunk, 6);
  static constexpr int kTermsAhead = 24;

  __forceinline__ FloatProduct(const Operands& operands, unsigned set) : operands_(operands), set_(set) {
    const auto* biases = reinterpret_cast<const float*>(operands.weights + Terms::layout().bytes(false));
    unrolled<4 * Quads>([&](int j) {
      const float bias = Terms::kHasBiases ? biases[channel(j)] : 0;
      unrolled<Sites>([&](int i) { sums_[i][j] = {{bias, bias, bias, bias}}; });
    });
  }

  [[nodiscard]] unsigned channel(int j) const {
    return FilterLayout::float_channel(set_ + j / 4 * kSets, j % 4);
  }

  __forceinline__ void add_run(int run, const int (&starts)[Sites]) {
    const Line* weights =
        reinterpret_cast<const Line*>(operands_.weights) + Index{run} * kTerms * kPitch + set_;
#pragma unroll 1
    for (unsigned first = 0; first < kTerms; first += Terms::kChunk) {
      const Line* const source = operands_.first + Terms::offset(first);
#pragma unroll 1
      for (int group = 0; group < Terms::kChunk; group += kUnroll) {
        // A layer's weights outgrow the first-level cache, and all the warps would wait for each together.
        asm volatile("prefetch.L1 [%0];" ::"l"(weights - set_ + kTermsAhead * kPitch +
                                               threadIdx.x % (kUnroll * kPitch / 2) * 2));
#pragma unroll
        for (int term = group; term < group + kUnroll; ++term, weights += kPitch) {
          if (Terms::kChunk % kUnroll != 0 && term >= Terms::kChunk) break;
          add_term(weights, source + term, starts);
        }
      }
    }
  }

  __forceinline__ void add_term(const Line* weights, const Line* source, const int (&starts)[Sites]) {
    Values<Fp32> factors[Quads];
    unrolled<Quads>([&](int q) { factors[q] = Values<Fp32>::of(weights[q * kSets]); });
    unrolled<Sites>([&](int i) {
      const bool present = !Terms::kHasGaps || Sites == 1 || starts[i] >= 0;
      const auto line = Values<Fp32>::of(present ? source[starts[i]] : Line{});
      unrolled<16 * Quads>(
          [&](int n) { sums_[i][n / 4][n % 4] += factors[n / 16][n / 4 % 4] * line[n % 4]; });
    });
  }

  const Operands& operands_;
  unsigned set_;
  Values<Fp32> sums_[Sites][4 * Quads];
};

/// `Product` is one of those two, over the layer's `ForwardTerms`.
template <class Product, class Epilogue>
struct Convolve {
  static __forceinline__ void run(const auto& crew, const Operands& operands) {
    Product::run(crew, operands, Epilogue::finisher(crew, operands));
  }
};

template <class Product, class Layer, tiled::Slope kSlope>
struct ConvolveBackward {
  static constexpr bool kTransposed = true;

  static __forceinline__ void run(const auto& crew, const Operands& operands) {
    Product::run(crew, operands, [&](unsigned site, unsigned channel, const auto& sums) {
      hand_down<kSlope>(operands, site * Layer::kChannels + channel, sums);
    });
  }
};

}  // namespace sprintnn::cuda::conv
