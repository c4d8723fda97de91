// A convolution's weights: their gradient, their optimiser step and their packed copies. The gradient is in
// tiles as a dense layer's is, with the columns in the order of `ForwardTerms`.
#pragma once

#include "backend/cuda/kernels/conv/terms.cuh"
#include "backend/cuda/kernels/weight_tile.cuh"

namespace sprintnn::cuda::conv {

/// A warp sums `Down` × `Across` tiles. Where that leaves warps idle, `Sharers` of them split the sites. The
/// sum runs along the lines, so they are the tensor cores' operands just as they are loaded.
template <class Math, class Layer, int Down, int Across, int Sharers>
class FilterGradient {
 public:
  static constexpr int kRows = tiles_in(Layer::kFilters);
  /// The biases have a further tile.
  static constexpr int kColumns = tiles_in(ForwardTerms<Layer>::layout().terms);
  static constexpr unsigned kSites = ForwardTerms<Layer>::kSites;

  template <class Crew>
  static __forceinline__ void run(const Crew& crew, const Operands& operands) {
    const Patch& patch = operands.patch;
    const int end = min(patch.column + patch.columns, kColumns);
    const int sets = max(1, ceil_div(end - patch.column, Across));
    const int units = ceil_div(patch.rows, Down) * sets;
    const unsigned sharer = crew.warp % Sharers;
    // Sharers meet at barriers, so then every warp takes one turn, whether or not it has a unit.
#pragma unroll 1
    for (int unit = crew.warp / Sharers; unit < (Sharers > 1 ? Crew::kWarps / Sharers : units);
         unit += Crew::kWarps / Sharers) {
      const int row = patch.row + unit / sets * Down;
      const int column = patch.column + unit % sets * Across;
      const bool with_biases = unit % sets == sets - 1 && patch.column + patch.columns > kColumns;
      FilterGradient sums;
      if (unit < units) sums.add_sites(operands, row, column, sharer, with_biases);
      unrolled<Down*(Across + 1)>([&](int i) {
        const int m = i / (Across + 1);
        const int n = i % (Across + 1);
        const bool wanted = row + m < patch.row + patch.rows && (n < Across ? column + n < end : with_biases);
        const int tile = (row + m) * (kColumns + 1) + (n < Across ? column + n : kColumns);
        keep(crew, patch, sums.sums_[m][n], wanted && sharer == 0, tile);
      });
    }
  }

 private:
  using Terms = ForwardTerms<Layer>;
  /// The sites that a warp adds at once, and the columns of a tile that a lane loads.
  static constexpr unsigned kAtOnce = kIsBf16<Math> ? 4 : 1;
  static constexpr int kLoads = kIsBf16<Math> ? 2 : 4;
  static constexpr int kUnroll = Down * Across > 4 ? 1 : 2;

  /// Rows and columns beyond the layer repeat its last, and nothing reads their sums.
  __forceinline__ void add_sites(const Operands& operands, int row, int column, unsigned sharer,
                                 bool with_biases) {
    unsigned filters[Down][2];
    unrolled<2 * Down>(
        [&](int i) { filters[i / 2][i % 2] = min(row * kTile + 8 * i + lane() / 4, Layer::kFilters - 1); });
    unsigned offsets[Across][kLoads];
    unrolled<Across * kLoads>([&](int i) {
      const int j = i % kLoads;
      const int own = kIsBf16<Math> ? 8 * j + lane() / 4 : Fragment::column(j / 2 * 4 + j % 2);
      offsets[i / kLoads][j] =
          Terms::offset(min((column + i / kLoads) * kTile + own, Terms::layout().terms - 1));
    });
    const unsigned end = operands.patch.end_site;
#pragma unroll kUnroll
    for (unsigned first = operands.patch.first_site + sharer * kAtOnce; first < end;
         first += Sharers * kAtOnce) {
      // Where the rows are even, a pair of sites needs one address.
      constexpr unsigned kPair = kIsBf16<Math> && Layer::X::kOut % 2 == 0 ? 2 : 1;
      const auto inputs = [&](unsigned s) {
        return operands.first + Terms::start(min(first + s / kPair * kPair, end - kPair)) +
               s % kPair * Terms::kPitch;
      };
      const Line* const own_deltas = operands.second + first * Layer::kFilters;
      Line deltas[Down][2]{};
      unrolled<2 * Down>([&](int i) {
        if (8 * i >= Layer::kFilters) return;
        deltas[i / 2][i % 2] = load(
            [&](int s) { return own_deltas + filters[i / 2][i % 2] + s * Layer::kFilters; }, end - first);
      });
      unrolled<Across * kLoads>([&](int i) {
        const Line input = load([&](int s) { return inputs(s) + offsets[i / kLoads][i % kLoads]; }, kAtOnce);
        unrolled<Down>([&](int m) { add(sums_[m][i / kLoads], i % kLoads, deltas[m], input); });
      });
      constexpr unsigned kOnes = kIsBf16<Math> ? 0x3f803f80 : 0x3f800000;
      if (with_biases)
        unrolled<Down>([&](int m) { add(sums_[m][Across], 0, deltas[m], {kOnes, kOnes, kOnes, kOnes}); });
    }
  }

  /// The lane's terms from the lines `at(site)` of the first `sites` sites. In bfloat16 it has a word of
  /// each, so that the warp reads neighbouring lines whole.
  static __forceinline__ Line load(const auto& at, unsigned sites) {
    if constexpr (kIsBf16<Math>) {
      const auto word = [&](unsigned s) {
        return s < sites ? reinterpret_cast<const unsigned*>(at(s))[threadIdx.x % 4] : 0;
      };
      return {word(0), word(1), word(2), word(3)};
    } else {
      return *at(0);
    }
  }

  static __forceinline__ void add(Fragment& sum, int column, const Line (&deltas)[2], const Line& input) {
    const auto& [top, bottom] = deltas;
    if constexpr (kIsBf16<Math>) {
      Bf16::multiply_half(&sum[4 * column], {top.x, bottom.x, top.y, bottom.y}, input.x, input.y);
      Bf16::multiply_half(&sum[4 * column], {top.z, bottom.z, top.w, bottom.w}, input.z, input.w);
    } else {
      unrolled<(Layer::kFilters > 8 ? 8 : 4)>([&](int i) {
        sum[column / 2 * 4 + column % 2 + i / 4 * 2] +=
            Values<Fp32>::of(deltas[i / 4])[i % 4] * Values<Fp32>::of(input)[i % 4];
      });
    }
  }

  template <class Crew>
  static __forceinline__ void keep(const Crew& crew, const Patch& patch, Fragment sum, bool keeps,
                                   Index tile) {
    if constexpr (Sharers > 1) {
      char* const own = patch.scratch + crew.warp * Fragment::kBytes;
      sum.packed().store(own);
      sync_warps(Crew::kWarps);
      for (int other = 1; keeps && other < Sharers; ++other)
        sum = combine<formula::Add>(sum, Fragment::load(own + other * Fragment::kBytes));
      // The next tile reuses the scratch.
      sync_warps(Crew::kWarps);
    }
    if (!keeps) return;
    char* const place = patch.part + tile * Fragment::kBytes;
    (patch.adds ? combine<formula::Add>(sum, Fragment::load(place)) : sum).packed().store(place);
  }

  Fragment sums_[Down][Across + 1]{};
};

/// One weight or bias of a convolution. A block of 256 threads has a tile of them, in a fragment's order.
class FilterWeight {
 public:
  explicit FilterWeight(const WeightTile& tile)
      : layer_(tile.layer),
        channels_(layer_.inputs / layer_.taps),
        is_bias_(tile.is_biases()),
        filter_(tile.output * kTile + threadIdx.x / kTile % 8 + threadIdx.x / 2 % 2 * 8),
        term_((is_bias_ ? 0 : tile.input * kTile) + threadIdx.x / 128 * 8 + threadIdx.x / 4 % 4 * 2 +
              threadIdx.x % 2) {}

  [[nodiscard]] bool exists() const {
    return filter_ < layer_.outputs && term_ < (is_bias_ ? 1 : layer_.inputs);
  }

  /// The weight's place in the flat state, where the channel varies slowest.
  [[nodiscard]] Index place() const {
    if (is_bias_) return layer_.weights + Index{layer_.outputs} * layer_.inputs + filter_;
    return layer_.weights + Index{filter_} * layer_.inputs +
           (term_ % channels_ * layer_.taps + term_ / channels_);
  }

  template <class Math>
  void publish(float weight, char* packed) const {
    const auto put = [&](Index first_tile, const FilterLayout& layout, int run, int term, int channel) {
      char* const start = packed + first_tile * Math::Operand::kBytes;
      if (is_bias_) {
        reinterpret_cast<float*>(start + layout.bytes(kIsBf16<Math>))[channel] = weight;
      } else if (kIsBf16<Math>) {
        reinterpret_cast<unsigned short*>(start)[layout.bf16_place(run, term, channel)] =
            round_to_bf16_pair(weight, 0);
      } else {
        reinterpret_cast<float*>(start)[layout.float_place(run, term, channel)] = weight;
      }
    };
    put(layer_.forward_tiles, FilterLayout::forward(channels_, layer_.taps, layer_.outputs), 0, term_,
        filter_);
    if (is_bias_ || layer_.backward_tiles < 0) return;
    put(layer_.backward_tiles, FilterLayout::backward(channels_, layer_.taps, layer_.outputs),
        term_ / channels_, filter_, term_ % channels_);
  }

 private:
  LayerLayout layer_;
  int channels_;
  bool is_bias_;
  int filter_;
  int term_;
};

/// As `pack_weights`, with a block for each tile.
template <class Math>
__global__ void pack_filters(LayerLayout layer, const float* weights, char* packed) {
  const int across = tiles_in(layer.inputs) + 1;
  const FilterWeight own(
      {layer, static_cast<int>(blockIdx.x / across), static_cast<int>(blockIdx.x % across)});
  if (own.exists()) own.publish<Math>(weights[own.place()], packed);
}

}  // namespace sprintnn::cuda::conv
