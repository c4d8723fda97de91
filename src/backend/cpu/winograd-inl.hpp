// A 3 × 3 convolution by Winograd's F(2 × 2, 3 × 3). A square of four outputs takes 16 products for each
// channel in place of 36: the 4 × 4 inputs under it and the filter are both transformed, multiplied element
// by element, and the sums are transformed back. Included once for each instruction set.
#if defined(SPRINTNN_CPU_WINOGRAD_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef SPRINTNN_CPU_WINOGRAD_INL
#undef SPRINTNN_CPU_WINOGRAD_INL
#else
#define SPRINTNN_CPU_WINOGRAD_INL
#endif

#include <vector>

#include "backend/cpu/convolution_block-inl.hpp"
#include "backend/cpu/tile_kernels.hpp"

HWY_BEFORE_NAMESPACE();
namespace sprintnn::cpu::HWY_NAMESPACE {

// NOLINTBEGIN(modernize-avoid-c-arrays): std::array is compiled without this instruction set.
class Winograd {
 public:
  Winograd(const PackedLayer& layer, const MapView& input, const MapView& output)
      : weights_(layer.view(State::weights)),
        bias_tile_(layer.bias_tile()),
        input_(input),
        output_(output),
        channels_(input.shape.channels),
        element_stride_(Index{channels_ | 1} * kTile),
        across_(ceil_div(output.shape.width, 2)) {}

  void run() {
    // The transformed filters of a pass stay within about this much, whatever the layer's size.
    constexpr Index kMostFilterFloats = 1 << 19U;
    const int panels = static_cast<int>(tiles_in(output_.shape.channels));
    const int together = static_cast<int>(std::clamp<Index>(kMostFilterFloats / panel_floats(), 1, panels));
    const int squares = across_ * ceil_div(output_.shape.height, 2);
    prepare_scratch(together);
    for (int first_panel = 0; first_panel < panels; first_panel += together) {
      const int count = std::min(together, panels - first_panel);
      for (int i = 0; i < count; ++i) transform_filters(first_panel + i, filters_ + i * panel_floats());
      for (int first = 0; first < squares; first += kSquares) {
        const int taken = std::min(kSquares, squares - first);
        for (int square = 0; square < taken; ++square)
          transform_inputs(first + square, inputs_ + square * panel_floats());
        for (int i = 0; i < count; ++i) {
          const int width = std::min(kTile, output_.shape.channels - (first_panel + i) * kTile);
          multiply(filters_ + i * panel_floats(), width, taken);
          for (int square = 0; square < taken; ++square)
            transform_sums(sums_ + square * kSumFloats, first + square, first_panel + i, width);
        }
      }
    }
  }

 private:
  static constexpr int kElements = 16;
  /// Squares that share a pass over the filters.
  static constexpr int kSquares = std::max(kPositions, 2);
  static constexpr Index kSumStride = kTileArea + kTile;
  static constexpr Index kSumFloats = kElements * kSumStride;

  /// Of one panel's transformed filters, and equally of one square's transformed inputs.
  [[nodiscard]] Index panel_floats() const { return kElements * element_stride_; }

  /// A thread keeps its scratch, so that only its first step allocates.
  void prepare_scratch(int panels) {
    thread_local TileMatrix scratch;
    thread_local Index capacity = 0;
    thread_local std::vector<int> slots;
    const Index floats = (panels + kSquares) * panel_floats() + kSquares * kSumFloats;
    if (floats > capacity) {
      scratch = TileMatrix(floats / kTile, kTile);
      capacity = floats;
    }
    while (std::ssize(slots) < channels_) slots.push_back(static_cast<int>(slots.size()) * kTile);
    slots_ = std::span(slots).first(channels_);
    filters_ = scratch.view().data;
    inputs_ = filters_ + panels * panel_floats();
    sums_ = inputs_ + kSquares * panel_floats();
  }

  /// Applies `along` to each of the `kSide` rows, then to each column of the result, and stores all 16.
  template <int kSide>
  HWY_INLINE void transform(const auto& value, const auto& along, float* to) const {
    Vector rows[4][4];
#pragma GCC unroll 4
    for (int y = 0; y < kSide; ++y)
      along([&](int x) HWY_ATTR { return value(y, x); },
            [&](int x, Real result) HWY_ATTR { rows[y][x] = result.v; });
#pragma GCC unroll 4
    for (int x = 0; x < 4; ++x)
      along([&](int y) HWY_ATTR { return Real(rows[y][x]); },
            [&](int y, Real result) HWY_ATTR { store(result, to + (4 * y + x) * element_stride_); });
  }

  void transform_filters(int panel, float* to) const {
    const auto along = [](const auto& g, const auto& put) HWY_ATTR {
      put(0, g(0));
      put(1, 0.5F * (g(0) + g(2) + g(1)));
      put(2, 0.5F * (g(0) + g(2) - g(1)));
      put(3, g(2));
    };
    for (Index channel = 0; channel < channels_; ++channel) {
      const float* const taps = weights_.tile(0, panel) + channel * 9 * kTile;
      for (int lane = 0; lane < kTile; lane += kLanes)
        transform<3>([&](Index y, Index x) HWY_ATTR { return load(taps + (3 * y + x) * kTile + lane); },
                     along, to + channel * kTile + lane);
    }
  }

  /// Past an odd edge the last input is repeated, which reaches only the outputs that are dropped.
  void transform_inputs(int square, float* to) const {
    const auto along = [](const auto& d, const auto& put) HWY_ATTR {
      put(0, d(0) - d(2));
      put(1, d(1) + d(2));
      put(2, d(2) - d(1));
      put(3, d(1) - d(3));
    };
    const auto [channels, height, width] = input_.shape;
    Index rows[4];
    Index columns[4];
    for (int i = 0; i < 4; ++i) {
      rows[i] = Index{std::min(square / across_ * 2 + i, height - 1)} * width * kTile;
      columns[i] = Index{std::min(square % across_ * 2 + i, width - 1)} * kTile;
    }
    const Index stride = channel_stride(input_.shape);
    for (Index channel = 0; channel < channels; ++channel) {
      const float* const map = input_.data + channel * stride;
      for (int lane = 0; lane < kTile; lane += kLanes)
        transform<4>([&](int y, int x) HWY_ATTR { return load(map + rows[y] + columns[x] + lane); }, along,
                     to + channel * kTile + lane);
    }
  }

  void multiply(const float* filters, int width, int squares) const {
    static constexpr float kNoBiases[kTile]{};
    Block block{};
    block.terms = slots_;
    block.biases = kNoBiases;
    for (int element = 0; element < kElements; ++element) {
      for (int first = 0; first < squares; first += kPositions) {
        block.positions = std::min(kPositions, squares - first);
        for (int i = 0; i < kPositions; ++i) {
          const int square = std::min(first + i, squares - 1);
          block.from[i] = inputs_ + square * panel_floats() + element * element_stride_;
          block.to[i] = sums_ + square * kSumFloats + element * kSumStride;
        }
        for (int column = 0, left = ceil_div(width, kMostColumns); left > 0; --left) {
          const int taken = (width - column) / left;
          block.weights = filters + element * element_stride_ + column;
          block.columns = &slots_[column];
          multiply_columns<Direction::forward>(block, taken);
          column += taken;
        }
      }
    }
  }

  void transform_sums(const float* sums, int square, int panel, int filters) const {
    const int top = square / across_ * 2;
    const int left = square % across_ * 2;
    const Index line = Index{output_.shape.width} * kTile;
    const bool has_right = left + 1 < output_.shape.width;
    const bool has_bottom = top + 1 < output_.shape.height;
    for (Index filter = 0; filter < filters; ++filter) {
      const Real bias = weights_.tile(bias_tile_, panel)[filter];
      float* const corner =
          output_.slot(static_cast<int>(panel * kTile + filter), Index{top} * output_.shape.width + left);
      for (int lane = 0; lane < kTile; lane += kLanes) {
        const auto m = [&](int y, int x)
                           HWY_ATTR { return load(sums + (4 * y + x) * kSumStride + filter * kTile + lane); };
        const auto put = [&](const auto& column, float* to) HWY_ATTR {
          store(column(0) + column(1) + column(2) + bias, to);
          if (has_right) store(column(1) - column(2) - column(3) + bias, to + kTile);
        };
        put([&](int x) HWY_ATTR { return m(0, x) + m(1, x) + m(2, x); }, corner + lane);
        if (has_bottom)
          put([&](int x) HWY_ATTR { return m(1, x) - m(2, x) - m(3, x); }, corner + line + lane);
      }
    }
  }

  TileView weights_;
  Index bias_tile_;
  MapView input_;
  MapView output_;
  int channels_;
  /// An odd number of slots, which spreads the 16 elements over the cache's sets.
  Index element_stride_;
  int across_;
  std::span<const int> slots_;
  float* filters_ = nullptr;
  float* inputs_ = nullptr;
  float* sums_ = nullptr;
};
// NOLINTEND(modernize-avoid-c-arrays)

}  // namespace sprintnn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
