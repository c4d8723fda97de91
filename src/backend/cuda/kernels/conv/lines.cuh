// Feature maps lie as [pack][y][x][channel] of lines. A pack is the eight pictures, or four in float32, whose
// values fill 16 bytes, and a line is one value of each of them.
// Any window, stride and channel count then reads whole 16-byte lines, from global or from shared memory.
//
// A site is one position in one pack. A `Layer` is generated: kIndex, kChannels, kFilters, kDropout,
// kCountsPadding, an Activation, and axes Y and X with kIn, kOut, kSize, kStride, kDilation and kBefore.
#pragma once

#include "backend/cuda/kernels/bf16.cuh"
#include "backend/cuda/kernels/conv/arguments.hpp"
#include "backend/cuda/kernels/formulas.cuh"
#include "backend/cuda/kernels/fp32.cuh"
#include "backend/cuda/kernels/tiled/products.cuh"
#include "backend/cuda/kernels/unrolled.cuh"

namespace sprintnn::cuda::conv {

/// The formulas again, with the hardware's tanh. Its error, 2^-11, is a quarter of bfloat16's rounding.
namespace rough {
using namespace formula;

inline float tanh(float x) {
  asm("tanh.approx.f32 %0, %0;" : "+f"(x));
  return x;
}

#define SPRINTNN_FORMULA __forceinline__
#include "expr/formulas.inl"
#undef SPRINTNN_FORMULA
}  // namespace rough

using Line = uint4;

inline unsigned word_of(const Line& line, int i) {
  return i == 0 ? line.x : i == 1 ? line.y : i == 2 ? line.z : line.w;
}

/// NaN wins, so that divergence shows in the loss.
inline float larger(float a, float b) {
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}

template <class Math>
constexpr bool kIsBf16 = Math::Operand::kPieces == 1;

/// A line's values, widened to float32.
template <class Math>
struct Values {
  static constexpr int kPacksInTile = lines_in_tile(kIsBf16<Math>);
  static constexpr int kPictures = kTile / kPacksInTile;

  float values[kPictures];

  float& operator[](int i) { return values[i]; }
  float operator[](int i) const { return values[i]; }

  /// Which row of the batch a pack's picture is. In float32 a line is also a piece of an operand tile.
  static unsigned row(unsigned pack, unsigned i) {
    return kIsBf16<Math> ? 8 * pack + i : pack / 4 * kTile + pack % 4 * 2 + i / 2 + i % 2 * 8;
  }

  static __forceinline__ Values from(const auto& value) {
    Values result;
    unrolled<kPictures>([&](int i) { result[i] = value(i); });
    return result;
  }

  static __forceinline__ Values of(Line line) {
    return from(
        [&](int i) { return kIsBf16<Math> ? Bf16::widen(line)[i] : __uint_as_float(word_of(line, i)); });
  }

  static int picture(int i) { return i; }
  static __forceinline__ Values load(const Line* line) { return of(*line); }
  __forceinline__ void store(Line* place) const { *place = line(); }

  [[nodiscard]] __forceinline__ Line line() const {
    if constexpr (kIsBf16<Math>) {
      return {round_to_bf16_pair(values[0], values[1]), round_to_bf16_pair(values[2], values[3]),
              round_to_bf16_pair(values[4], values[5]), round_to_bf16_pair(values[6], values[7])};
    } else {
      return bits_of(values[0], values[1], values[2], values[3]);
    }
  }
};

/// The two pictures of a bfloat16 line that the tensor cores leave to a lane. An epilogue takes these as it
/// takes `Values`.
struct PicturePair {
  float values[2];

  float& operator[](int i) { return values[i]; }
  float operator[](int i) const { return values[i]; }

  static __forceinline__ PicturePair from(const auto& value) { return {{value(0), value(1)}}; }

  static int picture(int i) { return lane() % 4 * 2 + i; }
  static __forceinline__ PicturePair load(const Line* line) {
    const Fragment wide = Bf16::widen({reinterpret_cast<const unsigned*>(line)[lane() % 4]});
    return {{wide[0], wide[1]}};
  }
  __forceinline__ void store(Line* place) const {
    reinterpret_cast<unsigned*>(place)[lane() % 4] = round_to_bf16_pair(values[0], values[1]);
  }
};

/// A task's part of the work on its packs: from `first` to `end`, out of `whole`.
struct Share {
  unsigned first;
  unsigned end;
  unsigned whole;

  [[nodiscard]] unsigned from(unsigned count) const { return static_cast<Index>(count) * first / whole; }
  [[nodiscard]] unsigned to(unsigned count) const { return static_cast<Index>(count) * end / whole; }

  /// The same part of `count` items, rounded up. That undoes the planner's rounding down, so that as many
  /// items as tasks give each task one.
  [[nodiscard]] Share rounded_up_to(unsigned count) const {
    const auto scaled = [&](unsigned bound) {
      return static_cast<unsigned>(ceil_div(Index{count} * bound, whole));
    };
    return {scaled(first), scaled(end), count};
  }
};

/// The threads of a block, and the packs that they work on.
template <class Arithmetic, int Warps>
struct Crew {
  using Math = Arithmetic;
  using Pictures = Values<Math>;
  static constexpr int kWarps = Warps;
  static constexpr int kThreads = Warps * kLanes;

  const Job& job;
  int step;
  unsigned warp;
  unsigned first_pack;  ///< In the tensors.
  unsigned packs;
  Share share = {0, 1, 1};
  unsigned first_row = 0;  ///< Of this rank's tensors, in the batch.

  /// Which row of the batch is picture `i` of one of the crew's packs.
  [[nodiscard]] unsigned batch_row(unsigned pack, int i) const {
    return first_row + Pictures::row(first_pack + pack, i);
  }

  /// Deals the share of `count` items to the threads.
  __forceinline__ void for_each_item(unsigned count, const auto& visit) const {
    const unsigned end = share.to(count);
#pragma unroll 1
    for (unsigned item = share.from(count) + threadIdx.x; item < end; item += kThreads) visit(item);
  }

  /// The same, to the warps.
  __forceinline__ void for_each_unit(unsigned count, const auto& visit) const {
    const unsigned end = share.to(count);
#pragma unroll 1
    for (unsigned unit = share.from(count) + warp; unit < end; unit += kWarps) visit(unit);
  }
};

/// A patch of a convolution's gradient, in tiles, and the sites to sum it over.
struct Patch {
  int row;
  int rows;
  int column;
  int columns;
  unsigned first_site;
  unsigned end_site;
  char* part;
  bool adds;      ///< To what the part holds.
  char* scratch;  ///< A fragment for each warp, in shared memory.
};

/// Maps start at the crew's first pack. paths/conv/operations.hpp says which tensor is which.
struct Operands {
  const Line* first;
  const Line* second;
  Line* result;
  Line* slope;
  const char* weights;
  tiled::StoredTensor rows;  ///< For a change of layout; it starts at the batch's first row.
  float gate;
  Patch patch;
  Line* staging;  ///< `kStagingLines` of shared memory, for a staged convolution.
};

/// Turns the sums of one line into a layer's outputs.
template <class Layer, bool KeepsSlope>
struct Epilogue {
  static constexpr unsigned kPositions = Layer::Y::kOut * Layer::X::kOut;

  template <class Crew>
  static __forceinline__ auto finisher(const Crew& crew, const Operands& operands) {
    constexpr bool kDrops = Layer::kDropout > 0;
    const DropoutMask mask(kDrops ? crew.job.values[crew.step].dropout_key : 0, Layer::kIndex,
                           Layer::kFilters * kPositions, Layer::kDropout);
    return [&, mask]<class Pictures>(int site, int channel, Pictures sums) {
      const Pictures slopes = Pictures::from([&](int i) {
        const auto result = Layer::Activation::at(sums[i]);
        const float kept = kDrops ? mask.factor(crew.batch_row(site / kPositions, Pictures::picture(i)),
                                                channel * kPositions + site % kPositions)
                                  : 1;
        sums[i] = kDrops ? kept * result.value : result.value;
        return kDrops ? kept * result.slope : result.slope;
      });
      sums.store(operands.result + (site * Layer::kFilters + channel));
      if constexpr (KeepsSlope) slopes.store(operands.slope + (site * Layer::kFilters + channel));
    };
  }
};

/// A line of a gradient, times the slope of the layer below.
template <tiled::Slope kSlope, class Pictures>
__forceinline__ Pictures times_slope(const Operands& operands, int line, const Pictures& gradient) {
  if constexpr (kSlope == tiled::Slope::none) {
    return gradient;
  } else {
    const auto slopes = Pictures::load(operands.slope + line);
    return Pictures::from([&](int i) {
      if (kSlope == tiled::Slope::stored) return gradient[i] * slopes[i];
      return slopes[i] > 0 ? operands.gate * gradient[i] : 0;
    });
  }
}

template <tiled::Slope kSlope, class Math>
__forceinline__ void hand_down(const Operands& operands, unsigned line, const Values<Math>& gradient) {
  operands.result[line] = times_slope<kSlope>(operands, line, gradient).line();
}

}  // namespace sprintnn::cuda::conv
