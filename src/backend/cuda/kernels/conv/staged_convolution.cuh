// Convolutions with many filters, forward and backward, as a product of channels × terms × sites whose
// operands are staged in shared memory. A block takes a patch of channels and sites at a time. `Grid` is a
// `WarpGrid`.
#pragma once

#include "backend/cuda/kernels/conv/staging.cuh"

namespace sprintnn::cuda::conv {

/// A warp's part of a patch, with the layout of the weights that its products read.
template <class Math, class Grid, int Terms>
class PatchSums;

/// On the tensor cores. Eight lines of a site are a block of terms × pictures, just as ldmatrix takes it.
template <class Grid, int Terms>
class PatchSums<Bf16, Grid, Terms> {
 public:
  static constexpr ProductStage stage() { return {true, Grid::kRows, Grid::kColumns, Terms}; }
  static constexpr bool kByWarpgroups = WarpTiles<Grid>::kByWarpgroups;
  using Part = PicturePair;
  static constexpr int kParts = 4 * Grid::kDown * Grid::kAcross;

  /// Where a term's line lies among those of its site. The packed weights pair term t with term t + 4.
  static int place(int term) { return term / 8 * 8 + term % 4 * 2 + term / 4 % 2; }

  template <class Source>
  static __forceinline__ void load_weights(Line* to, const char* weights, int first_tile, int first_term,
                                           bool wanted) {
    using Copy = StageLines<Grid::kRows, 2 * Terms>;
    constexpr int kPanel = Source::layout().runs * tiles_in(Source::layout().terms) * kLanes;
    const int place = 2 * first_term + Copy::column();
    constexpr int kTiles = tiles_in(Source::layout().channels);
    wanted = wanted && (kPanel % (2 * Terms) == 0 || place < kPanel);
    Copy::for_each(to, [&](int i, Line* line) {
      const int tile = first_tile + Copy::row(i);
      stage_line<false>(line, weights, tile * kPanel + place,
                        wanted && (kTiles % Grid::kRows == 0 || tile < kTiles));
    });
  }

  __forceinline__ void add(const Line* lines, int warp) {
    sums_.template add<Terms / kTile, true>(
        [&](int m, int step) { return lines[Grid::row(warp, m) * 2 * Terms + step * kLanes + lane()]; },
        StagedFactor<8, Terms>{lines + stage().weight_lines() + 2 * Grid::column(warp, 0) * Terms});
  }

  static int site(int warp, int i) { return 2 * Grid::column(warp, i / 4 % Grid::kAcross) + i / 2 % 2; }
  static int channel(int warp, int i) {
    return Grid::row(warp, i / 4 / Grid::kAcross) * kTile + Fragment::row(2 * i);
  }

  /// The largest of the four neighbouring sites that part `i` is among.
  static __forceinline__ Part largest_of_four(const Part* parts, int i) {
    static_assert(Grid::kAcross % 2 == 0);
    const Part* const first = parts + (i / 8 * 8 + i % 2);
    return Part::from(
        [&](int n) { return larger(larger(first[0][n], first[2][n]), larger(first[4][n], first[6][n])); });
  }
  static bool is_first_of_four(int i) { return i % 8 < 2; }

  __forceinline__ void settle() { sums_.settle(); }
  [[nodiscard]] __forceinline__ Part part(int i) const {
    return Part::from(
        [&](int n) { return sums_.tiles[i / 4 / Grid::kAcross][i / 4 % Grid::kAcross][i % 4 * 2 + n]; });
  }

 private:
  WarpTiles<Grid> sums_;
};

/// In float32. A warp's lanes take eight fours of channels by four sites.
template <class Grid, int Terms>
class PatchSums<Fp32, Grid, Terms> {
 public:
  static constexpr ProductStage stage() { return {false, Grid::kRows, Grid::kColumns, Terms}; }
  static constexpr bool kByWarpgroups = false;
  using Part = Values<Fp32>;
  static constexpr int kParts = 2 * Grid::kDown * Grid::kAcross;

  static int place(int term) { return term; }

  template <class Source>
  static __forceinline__ void load_weights(Line* to, const char* weights, int first_tile, int first_term,
                                           bool wanted) {
    using Copy = StageLines<Terms, kQuadsInPatch>;
    constexpr int kPitch = Source::layout().float_pitch() / 4;
    const int quad = 4 * first_tile + Copy::column();
    constexpr int kAll = Source::layout().runs * Source::layout().terms;
    Copy::for_each(to, [&](int i, Line* line) {
      const int term = first_term + Copy::row(i);
      stage_line<false>(line, weights, term * kPitch + quad, wanted && term < kAll && quad < kPitch);
    });
  }

  __forceinline__ void add(const Line* lines, int warp) {
    const Line* const sites = lines + stage().weight_lines() + site(warp, 0) * stage().site_pitch();
#pragma unroll 8
    for (int term = 0; term < Terms; ++term) {
      Values<Fp32> weights[kQuads];
      unrolled<kQuads>(
          [&](int q) { weights[q] = Values<Fp32>::of(lines[term * kQuadsInPatch + quad(warp, q)]); });
      unrolled<Grid::kAcross>([&](int n) {
        const auto pictures = Values<Fp32>::of(sites[4 * n * stage().site_pitch() + term]);
        unrolled<16 * kQuads>([&](int j) {
          sums_[n * 4 * kQuads + j / 4][j % 4] += weights[j / 16][j / 4 % 4] * pictures[j % 4];
        });
      });
    }
  }

  /// Shared memory serves a warp twice as fast if lanes that differ in bit 0, or in bit 1, read the same
  /// line.
  static int site(int warp, int i) {
    return 4 * Grid::column(warp, i / (4 * kQuads)) + lane() / 16 * 2 + lane() % 2;
  }
  static int channel(int warp, int i) {
    return FilterLayout::float_channel(quad(warp, i / 4 % kQuads), i % 4);
  }

  /// The whole warp must call it.
  static __forceinline__ Part largest_of_four(const Part* parts, int i) {
    return Part::from([&](int n) {
      const float pair = larger(parts[i][n], __shfl_xor_sync(kAllLanes, parts[i][n], 1));
      return larger(pair, __shfl_xor_sync(kAllLanes, pair, 16));
    });
  }
  static bool is_first_of_four(int /*i*/) { return lane() % 2 == 0 && lane() < 16; }

  void settle() {}
  [[nodiscard]] __forceinline__ Part part(int i) const { return sums_[i]; }

 private:
  static_assert(Grid::kDown % 2 == 0);
  static constexpr int kQuads = Grid::kDown / 2;
  static constexpr int kQuadsInPatch = 4 * Grid::kRows;

  static int quad(int warp, int q) { return 4 * Grid::row(warp, 0) + 8 * q + lane() / 2 % 8; }

  Part sums_[kParts]{};
};

/// `Source` is the layer's `Taps`, and a stage has `Terms` terms.
template <class Math, class Source, class Grid, int Terms>
class StagedProduct {
 public:
  /// A thread's part of each line of sums goes through `prepare`, which may load, and then to `finish`, which
  /// stores. They are apart so that no load waits behind a store. Both take the site, the channel and the
  /// part.
  static __forceinline__ void run(const auto& crew, const Operands& operands, const auto& prepare,
                                  const auto& finish) {
    const auto sites = static_cast<int>(crew.packs * Source::kSites);
    const Share patches = crew.share.rounded_up_to(ceil_div(sites, kSites) * kSets);

    Cursor coming{patches.first};
    int corners[Copy::kEach];
    unsigned taps_inside[Copy::kEach];
    const auto locate = [&] {
      unrolled<Copy::kEach>([&](int i) {
        const int site = coming.first_site() + Copy::row(i);
        corners[i] = Source::site(site).line;
        taps_inside[i] =
            coming.patch < patches.end && site < sites ? Source::taps_inside(Source::site(site)) : 0;
      });
    };
    const auto load = [&](Line* stage) {
      const unsigned term = coming.term + Copy::column();
      const unsigned tap = kTerms % Terms == 0 ? term / kRun : min(term / kRun, unsigned{Source::kTaps});
      const unsigned bit = term % kRun < Source::kDepth ? 1U << tap : 0;
      const int reach = Source::term(tap, term % kRun).line;
      Copy::for_each(stage + Sums::stage().weight_lines(), [&](int i, Line* line) {
        stage_line<true>(line - Copy::column() + Sums::place(Copy::column()), operands.first,
                         corners[i] + reach, (taps_inside[i] & bit) != 0);
      });
      Sums::template load_weights<Source>(stage, operands.weights, coming.first_tile(), coming.term,
                                          coming.patch < patches.end);
    };

    Cursor current{patches.first};
    Sums sums;
    const auto warp = static_cast<int>(crew.warp);
    const auto hand_over = [&] {
      const auto site = [&](int i) { return current.first_site() + Sums::site(warp, i); };
      const auto channel = [&](int i) { return current.first_tile() * kTile + Sums::channel(warp, i); };
      const auto is_real = [&](int i) {
        return (Source::kSites * Values<Math>::kPacksInTile % kSites == 0 || site(i) < sites) &&
               (kChannels % (Grid::kRows * kTile) == 0 || channel(i) < kChannels);
      };
      sums.settle();
      typename Sums::Part parts[Sums::kParts];
      unrolled<Sums::kParts>([&](int i) {
        parts[i] = prepare(is_real(i) ? site(i) : 0, is_real(i) ? channel(i) : 0, sums.part(i));
      });
      unrolled<Sums::kParts>([&](int i) {
        if constexpr (Source::kPooled) {
          const auto largest = Sums::largest_of_four(parts, i);
          if (is_real(i) && Sums::is_first_of_four(i)) finish(site(i) / 4, channel(i), largest);
        } else {
          if (is_real(i)) finish(site(i), channel(i), parts[i]);
        }
      });
      sums = {};
    };

    locate();
    run_stages<Sums::stage().lines(), Sums::kByWarpgroups>(
        operands.staging, static_cast<int>(patches.end - patches.first) * ceil_div(kTerms, Terms), load,
        [&] {
          coming.advance();
          if (coming.term == 0) locate();
        },
        [&](const Line* stage) { sums.add(stage, warp); },
        [&] {
          if (current.term + Terms >= kTerms) hand_over();
          current.advance();
        });
    sums.settle();
  }

 private:
  using Sums = PatchSums<Math, Grid, Terms>;
  static constexpr int kSites = Sums::stage().sites();
  using Copy = StageLines<kSites, Terms, Sums::stage().site_pitch()>;
  static constexpr int kChannels = Source::layout().channels;
  /// The patches that one set of sites needs for all its channels.
  static constexpr unsigned kSets = ceil_div(tiles_in(kChannels), Grid::kRows);
  /// In bfloat16 each run of weights fills whole tiles.
  static constexpr int kRun = kIsBf16<Math> && Source::layout().runs > 1 ? round_up(Source::kDepth, kTile)
                                                                         : Source::kDepth;
  static constexpr int kTerms = Source::kTaps * kRun;

  /// The copies run ahead of the products, into the next patch too, so each has its own of these.
  struct Cursor {
    unsigned patch;
    int term = 0;

    [[nodiscard]] int first_site() const { return static_cast<int>(patch / kSets) * kSites; }
    [[nodiscard]] int first_tile() const { return static_cast<int>(patch % kSets) * Grid::kRows; }
    void advance() {
      term += Terms;
      if (term >= kTerms) *this = {patch + 1};
    }
  };
};

template <class Math, class Source>
const float* biases_of(const Operands& operands) {
  return reinterpret_cast<const float*>(operands.weights + Source::layout().bytes(kIsBf16<Math>));
}

template <class Layer, class Grid, int Terms, class Epilogue>
struct StagedConvolve {
  template <class Crew>
  static __forceinline__ void run(const Crew& crew, const Operands& operands) {
    using Math = typename Crew::Math;
    using Source = Taps<Layer, false>;
    const float* const biases = biases_of<Math, Source>(operands);
    const auto add_bias = [&]<class Part>(int /*site*/, int channel, const Part& sums) {
      const float bias = biases[channel];
      return Part::from([&](int i) { return sums[i] + bias; });
    };
    StagedProduct<Math, Source, Grid, Terms>::run(crew, operands, add_bias,
                                                  Epilogue::finisher(crew, operands));
  }
};

/// Stores only the largest activation of each 2 × 2, which spares three quarters of the stores and a kernel.
template <class Layer, class Grid, int Terms>
struct StagedConvolveAndPool {
  template <class Crew>
  static __forceinline__ void run(const Crew& crew, const Operands& operands) {
    using Math = typename Crew::Math;
    using Source = Taps<Layer, false, true>;
    const float* const biases = biases_of<Math, Source>(operands);
    StagedProduct<Math, Source, Grid, Terms>::run(
        crew, operands,
        [&]<class Part>(int /*site*/, int channel, const Part& sums) {
          const float bias = biases[channel];
          return Part::from([&](int i) { return Layer::Activation::at(sums[i] + bias).value; });
        },
        [&](int site, int channel, const auto& largest) {
          largest.store(operands.result + (site * Layer::kFilters + channel));
        });
  }
};

template <class Layer, class Grid, int Terms, tiled::Slope kSlope>
struct StagedConvolveBackward {
  static constexpr bool kTransposed = true;

  template <class Crew>
  static __forceinline__ void run(const Crew& crew, const Operands& operands) {
    StagedProduct<typename Crew::Math, Taps<Layer, true>, Grid, Terms>::run(
        crew, operands,
        [&](int site, int channel, const auto& sums) {
          return times_slope<kSlope>(operands, site * Layer::kChannels + channel, sums);
        },
        [&](int site, int channel, const auto& sums) {
          sums.store(operands.result + (site * Layer::kChannels + channel));
        });
  }
};

}  // namespace sprintnn::cuda::conv
