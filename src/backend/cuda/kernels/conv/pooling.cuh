// Pooling, with a thread for each line of the result.
#pragma once

#include "backend/cuda/kernels/conv/layout.cuh"

namespace sprintnn::cuda::conv {

template <class Layer>
struct PoolWindow {
  using Y = typename Layer::Y;
  using X = typename Layer::X;
  using Input = Spot<Layer::kChannels, Y::kIn, X::kIn>;
  using Output = Spot<Layer::kChannels, Y::kOut, X::kOut>;
  static constexpr int kTaps = Y::kSize * X::kSize;

  /// Calls `visit(line)` on the inputs of one output, in order.
  static __forceinline__ void for_each_input(const Output& output, const auto& visit) {
    // A global pool has few threads and many taps, whose loads should be in flight together.
    constexpr int kInFlight = kTaps <= 32 ? kTaps : 32;
#pragma unroll kInFlight
    for (unsigned tap = 0; tap < kTaps; ++tap) {
      const Input input{output.pack, corner<Y>(output.y) + static_cast<int>(tap / X::kSize),
                        corner<X>(output.x) + static_cast<int>(tap % X::kSize), output.channel};
      if ((!overhangs<Y>() && !overhangs<X>()) || input.is_inside()) visit(input.line());
    }
  }

  static __forceinline__ void for_each_output(const Input& input, const auto& visit) {
    for (int y = first_over<Y>(input.y); y <= last_over<Y>(input.y); ++y) {
      for (int x = first_over<X>(input.x); x <= last_over<X>(input.x); ++x)
        visit(Output{input.pack, y, x, input.channel});
    }
  }

  /// The weight of each input in this output's average.
  static float weight(const Output& output) {
    return 1 / static_cast<float>(counted<Y>(output.y) * counted<X>(output.x));
  }

 private:
  template <class Axis>
  static constexpr int corner(int output) {
    return output * Axis::kStride - Axis::kBefore;
  }
  template <class Axis>
  static constexpr bool overhangs() {
    return Axis::kBefore > 0 || corner<Axis>(Axis::kOut - 1) + Axis::kSize > Axis::kIn;
  }
  template <class Axis>
  static int counted(int output) {
    if (Layer::kCountsPadding || !overhangs<Axis>()) return Axis::kSize;
    return min(corner<Axis>(output) + Axis::kSize, Axis::kIn) - max(corner<Axis>(output), 0);
  }
  template <class Axis>
  static int first_over(int input) {
    return max(input + Axis::kBefore - Axis::kSize + Axis::kStride, 0) / Axis::kStride;
  }
  template <class Axis>
  static int last_over(int input) {
    return min((input + Axis::kBefore) / Axis::kStride, Axis::kOut - 1);
  }
};

template <class Layer, bool Largest, class Epilogue>
struct Pool {
  template <class Crew>
  static __forceinline__ void run(const Crew& crew, const Operands& operands) {
    using Window = PoolWindow<Layer>;
    using Pictures = typename Crew::Pictures;
    const auto finish = Epilogue::finisher(crew, operands);
    crew.for_each_item(crew.packs * Window::Output::kLines, [&](unsigned item) {
      const auto output = Window::Output::at(item);
      Pictures result = Pictures::from([](int) { return Largest ? kLowest : 0; });
      Window::for_each_input(output, [&](unsigned line) {
        const Pictures input = Pictures::of(operands.first[line]);
        result = Pictures::from([&](int i) {
          return Largest ? larger(result[i], input[i]) : result[i] + Window::weight(output) * input[i];
        });
      });
      finish(item / Layer::kChannels, output.channel, result);
    });
  }
};

/// For max pooling whose windows do not overlap. A thread takes a cell of the input, with at most one window.
template <class Layer, tiled::Slope kSlope>
struct ScatterToLargest {
  template <class Crew>
  static __forceinline__ void run(const Crew& crew, const Operands& operands) {
    using Pictures = typename Crew::Pictures;
    crew.for_each_item(crew.packs * Cell::kLines, [&](unsigned item) {
      const Cell cell = Cell::at(item);
      const typename Window::Output output{cell.pack, cell.y, cell.x, cell.channel};
      Pictures owed{};
      Pictures largest = Pictures::from([](int) { return kLowest; });
      unsigned winners[Pictures::kPictures]{};
      if (output.is_inside()) {
        owed = Pictures::of(operands.first[output.line()]);
        Window::for_each_input(output, [&](unsigned line) {
          const Pictures input = Pictures::of(operands.second[line]);
          largest = Pictures::from([&](int i) {
            winners[i] = input[i] > largest[i] ? line : winners[i];
            return fmaxf(input[i], largest[i]);
          });
        });
      }
#pragma unroll kUnroll
      for (int place = 0; place < kHeight * kWidth; ++place) {
        const typename Window::Input input{cell.pack, cell.y * kHeight + place / kWidth - Y::kBefore,
                                           cell.x * kWidth + place % kWidth - X::kBefore, cell.channel};
        if (!input.is_inside()) continue;
        hand_down<kSlope>(operands, input.line(),
                          Pictures::from([&](int i) { return winners[i] == input.line() ? owed[i] : 0; }));
      }
    });
  }

 private:
  using Window = PoolWindow<Layer>;
  using Y = typename Layer::Y;
  using X = typename Layer::X;
  static constexpr int kUnroll = Window::kTaps <= 9 ? Window::kTaps : 8;
  static constexpr int kHeight = Y::kOut == 1 ? Y::kBefore + Y::kIn : Y::kStride;
  static constexpr int kWidth = X::kOut == 1 ? X::kBefore + X::kIn : X::kStride;
  using Cell =
      Spot<Layer::kChannels, ceil_div(Y::kBefore + Y::kIn, kHeight), ceil_div(X::kBefore + X::kIn, kWidth)>;
};

/// Each input adds up what the windows over it owe it, so overlapping windows need no atomics.
template <class Layer, bool Largest, tiled::Slope kSlope>
struct PoolBackward {
  template <class Crew>
  static __forceinline__ void run(const Crew& crew, const Operands& operands) {
    using Window = PoolWindow<Layer>;
    using Pictures = typename Crew::Pictures;
    crew.for_each_item(crew.packs * Window::Input::kLines, [&](unsigned item) {
      const Pictures own = Largest ? Pictures::of(operands.second[item]) : Pictures{};
      Pictures sum{};
      Window::for_each_output(Window::Input::at(item), [&](const auto& output) {
        Pictures owed = Pictures::of(operands.first[output.line()]);
        if constexpr (Largest) {
          Window::for_each_input(output, [&](unsigned line) {
            const Pictures rival = Pictures::of(operands.second[line]);
            owed = Pictures::from([&](int i) {
              return rival[i] > own[i] || (rival[i] == own[i] && line < item) ? 0 : owed[i];
            });
          });
        }
        sum =
            Pictures::from([&](int i) { return sum[i] + (Largest ? 1 : Window::weight(output)) * owed[i]; });
      });
      hand_down<kSlope>(operands, item, sum);
    });
  }
};

}  // namespace sprintnn::cuda::conv
