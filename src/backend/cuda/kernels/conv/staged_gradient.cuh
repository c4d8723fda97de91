// The gradient of a convolution with many filters, as a product of filters × pictures × terms whose operands
// are staged in shared memory. It leaves the same tiles as `FilterGradient`.
#pragma once

#include "backend/cuda/kernels/conv/staging.cuh"

namespace sprintnn::cuda::conv {

/// `Grid` is a `WarpGrid` that covers the task's patch. A stage has the deltas and then the inputs of each of
/// a few sites. The biases are the weights of an input that is always 1.
template <class Math, class Layer, class Grid>
class StagedGradient {
 public:
  static __forceinline__ void run(const auto& crew, const Operands& operands) {
    const Patch& patch = operands.patch;
    const int filter = patch.row * kTile + Deltas::column();
    const unsigned column = patch.column * kTile + Inputs::column();
    const auto term = Source::term(column / Layer::kChannels, column % Layer::kChannels);
    // Rows and columns beyond the layer have no sites, and so stay zero.
    const unsigned deltas_end = filter < Layer::kFilters ? patch.end_site : 0;
    const unsigned inputs_end = column < Source::layout().terms ? patch.end_site : 0;
    unsigned first = patch.first_site;
    const auto load = [&](Line* stage) {
      Deltas::for_each(stage, [&](int i, Line* line) {
        const unsigned site = first + Deltas::row(i);
        stage_line<false>(line, operands.second, site * Layer::kFilters + filter, site < deltas_end);
      });
      Inputs::for_each(stage + kFilters, [&](int i, Line* line) {
        constexpr unsigned kOnes = kIsBf16<Math> ? kTwoOnes : 0x3f800000;
        const unsigned index = first + Inputs::row(i);
        const auto site = Source::site(index);
        const bool present = Source::is_inside(site, term) && index < inputs_end;
        if (column == kColumns * kTile) *line = {kOnes, kOnes, kOnes, kOnes};
        if (column != kColumns * kTile)
          stage_line<true>(line, operands.first, site.line + term.line, present);
      });
    };

    const auto warp = static_cast<int>(crew.warp);
    Sums sums;
    const auto multiply = [&](const Line* stage) {
      const Line* const deltas = stage + Grid::row(warp, 0) * kTile;
      const Line* const inputs = stage + kFilters + Grid::column(warp, 0) * kTile;
      if constexpr (kIsBf16<Math>) {
        // Two sites give 16 terms, and a tile of either factor loads in the same way.
        using Factor = StagedFactor<kPitch, 8>;
        sums.template add<kSites / 2, false>(
            [&](int m, int step) { return Factor{deltas}.template load<false>(m, step); }, Factor{inputs});
      } else {
#pragma unroll 2
        for (int site = 0; site < kSites; ++site)
          add_site(sums, deltas + site * kPitch, inputs + site * kPitch);
      }
    };
    run_stages<kSites * kPitch, Sums::kByWarpgroups>(
        operands.staging, static_cast<int>(ceil_div(patch.end_site - patch.first_site, kSites)), load,
        [&] { first += kSites; }, multiply, [] {});
    sums.settle();
    unrolled<Grid::kDown * Grid::kAcross>([&](int i) {
      const int down = Grid::row(warp, i / Grid::kAcross);
      const int across = Grid::column(warp, i % Grid::kAcross);
      if (down >= patch.rows || across >= patch.columns) return;
      const Index tile = Index{patch.row + down} * (kColumns + 1) + patch.column + across;
      sums.tiles[i / Grid::kAcross][i % Grid::kAcross].packed().store(patch.part + tile * Fragment::kBytes);
    });
  }

 private:
  using Source = Taps<Layer, false>;
  using Sums = WarpTiles<Grid>;
  /// The tiles of terms, after which the biases have one.
  static constexpr int kColumns = tiles_in(Source::layout().terms);
  static constexpr int kFilters = Grid::kRows * kTile;
  static constexpr int kPitch = kFilters + Grid::kColumns * kTile;
  static constexpr int kRoom = most_stage_lines(Sums::kByWarpgroups) / kPitch;
  static constexpr int kSites = kRoom < 8 ? kRoom / 2 * 2 : 8;
  using Deltas = StageLines<kSites, kFilters, kPitch>;
  using Inputs = StageLines<kSites, Grid::kColumns * kTile, kPitch>;

  static __forceinline__ void add_site(Sums& sums, const Line* deltas, const Line* inputs) {
    Values<Fp32> left[2 * Grid::kDown];
    unrolled<2 * Grid::kDown>([&](int j) { left[j] = Values<Fp32>::of(deltas[8 * j + lane() / 4]); });
    unrolled<4 * Grid::kAcross>([&](int n) {
      const int value = n % 4 / 2 * 4 + n % 2;
      const auto right = Values<Fp32>::of(inputs[n / 4 * kTile + Fragment::column(value)]);
      unrolled<4>([&](int picture) {
        unrolled<2 * Grid::kDown>(
            [&](int j) { sums.tiles[j / 2][n / 4][value + j % 2 * 2] += left[j][picture] * right[picture]; });
      });
    });
  }
};

}  // namespace sprintnn::cuda::conv
