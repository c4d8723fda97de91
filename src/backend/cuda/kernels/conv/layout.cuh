// Copies between maps of different sizes, tiles of rows and the data.
#pragma once

#include "backend/cuda/kernels/conv/lines.cuh"
#include "step/move.hpp"

namespace sprintnn::cuda::conv {

/// A line's place in maps of this shape.
template <unsigned Channels, unsigned Height, unsigned Width>
struct Spot {
  static constexpr unsigned kLines = Channels * Height * Width;

  unsigned pack;
  int y;
  int x;
  unsigned channel;

  static Spot at(unsigned line) {
    return {line / kLines, static_cast<int>(line / (Channels * Width) % Height),
            static_cast<int>(line / Channels % Width), line % Channels};
  }

  /// The line that holds what is this column when a picture is a row, in which the channel varies slowest.
  static unsigned line_of(unsigned column) {
    return column % (Height * Width) * Channels + column / (Height * Width);
  }

  /// The column that a moved picture takes this column from.
  static unsigned moved(unsigned column, Move move) {
    const int y = min(max(static_cast<int>(column / Width % Height) + move.y, 0), int{Height} - 1);
    const int x = min(max(static_cast<int>(column % Width) + move.x, 0), int{Width} - 1);
    return (column / (Height * Width) * Height + y) * Width + x;
  }

  [[nodiscard]] bool is_inside() const { return y >= 0 && y < int{Height} && x >= 0 && x < int{Width}; }
  /// Where the value lies when a picture is a row.
  [[nodiscard]] unsigned column() const { return (channel * Height + y) * Width + x; }
  [[nodiscard]] unsigned line() const { return ((pack * Height + y) * Width + x) * Channels + channel; }
};

/// Copies maps into others whose corner is `Top` and `Left` further out, with zeros where there is nothing.
template <class From, class To, int Top, int Left, tiled::Slope kSlope>
struct Pad {
  template <class Crew>
  static __forceinline__ void run(const Crew& crew, const Operands& operands) {
    crew.for_each_item(crew.packs * To::kLines, [&](unsigned item) {
      const To to = To::at(item);
      const From from{to.pack, to.y - Top, to.x - Left, to.channel};
      hand_down<kSlope>(operands, item,
                        Crew::Pictures::of(from.is_inside() ? operands.first[from.line()] : Line{}));
    });
  }
};

/// One value of a tensor's fragments.
template <unsigned Width>
float* value_in(const tiled::StoredTensor& rows, unsigned row, unsigned column) {
  const Index tile = Index{row / kTile} * tiles_in(Width) + column / kTile;
  return reinterpret_cast<float*>(rows.fragments) + tile * kTileArea +
         Fragment::place(row % kTile, column % kTile);
}

template <class Maps, tiled::Slope kSlope>
struct FromRows {
  template <class Crew>
  static __forceinline__ void run(const Crew& crew, const Operands& operands) {
    using Pictures = typename Crew::Pictures;
    crew.for_each_item(crew.packs * Maps::kLines, [&](unsigned item) {
      const unsigned pack = item / Maps::kLines;
      const unsigned column = item % Maps::kLines;
      hand_down<kSlope>(operands, pack * Maps::kLines + Maps::line_of(column), Pictures::from([&](int i) {
                          return *value_in<Maps::kLines>(operands.rows,
                                                         Pictures::row(crew.first_pack + pack, i), column);
                        }));
    });
  }
};

/// A task's share is exactly its tiles of the result.
template <class Maps>
struct ToRows {
  template <class Crew>
  static __forceinline__ void run(const Crew& crew, const Operands& operands) {
    crew.for_each_unit(kTiles, [&](unsigned tile) {
      if constexpr (kIsBf16<typename Crew::Math>) {
#pragma unroll 4
        for (unsigned pack = 0; pack < crew.packs; ++pack)
          transpose(operands, pack, crew.first_pack + pack, tile);
      } else {
        for (unsigned pack = threadIdx.x % 2; pack < crew.packs; pack += 2)
          scatter(operands, pack, crew.first_pack + pack, tile * kTile + threadIdx.x % kLanes / 2);
      }
    });
  }

 private:
  static constexpr unsigned kTiles = tiles_in(Maps::kLines);

  /// Eight lines are the transpose of a quarter of a tile.
  static __forceinline__ void transpose(const Operands& operands, unsigned pack, unsigned place,
                                        unsigned tile) {
    const auto* const words = reinterpret_cast<const unsigned*>(operands.first + pack * Maps::kLines);
    const tiled::StoredTensor& rows = operands.rows;
    const Index index = Index{place / 2} * kTiles + tile;
    unsigned pairs[2];
    unrolled<2>([&](int side) {
      const unsigned column = tile * kTile + 8 * side + threadIdx.x % kLanes / 4;
      pairs[side] = column < Maps::kLines ? words[4 * Maps::line_of(column) + threadIdx.x % 4] : 0;
    });
    unrolled<2>([&](int side) {
      const unsigned pair = transpose_halves(pairs[side]);
      if (rows.operands != nullptr)
        reinterpret_cast<unsigned*>(rows.operands)[(4 * index + 2 * side + place % 2) * kLanes + lane()] =
            pair;
      if (rows.fragments == nullptr) return;
      const Fragment wide = Bf16::widen({pair});
      reinterpret_cast<float2*>(rows.fragments)[((2 * index + side) * kLanes + lane()) * 2 + place % 2] = {
          wide[0], wide[1]};
    });
  }

  static __forceinline__ void scatter(const Operands& operands, unsigned pack, unsigned place,
                                      unsigned column) {
    const Line line =
        column < Maps::kLines ? operands.first[pack * Maps::kLines + Maps::line_of(column)] : Line{};
    const tiled::StoredTensor& rows = operands.rows;
    if (rows.operands != nullptr)
      reinterpret_cast<Line*>(
          rows.operands)[(Index{place / 4} * kTiles * kTile + column) * 4 + (place ^ column / 2) % 4] = line;
    if (rows.fragments == nullptr) return;
    unrolled<4>([&](int i) {
      *value_in<Maps::kLines>(rows, Values<Fp32>::row(place, i), column) = Values<Fp32>::of(line)[i];
    });
  }
};

/// The gather, the shift by up to `Most` pixels and `FromRows` in one, for a crew without sharers.
template <class Maps, int Most>
struct FromData {
  static __forceinline__ void run(const auto& crew, const Operands& operands) {
    const DeviceSamples& samples = crew.job.samples;
#pragma unroll 1
    for (unsigned pack = 0; pack < crew.packs; ++pack) {
      Line* const result = operands.result + pack * Maps::kLines;
      if (samples.bytes != nullptr) {
        gather(crew, samples.bytes, pack, result);
      } else {
        gather(crew, samples.floats, pack, result);
      }
    }
  }

 private:
  template <class Crew, class Element>
  static __forceinline__ void gather(const Crew& crew, const Element* data, unsigned pack, Line* result) {
    using Pictures = typename Crew::Pictures;
    constexpr int kPictures = Pictures::kPictures;
    const Job& job = crew.job;
    // A lane looks up each picture. Padding rows load the data's first, and become zero.
    const int row = static_cast<int>(Pictures::row(crew.first_pack + pack, threadIdx.x % kPictures));
    const int source =
        row < job.rows(crew.step) ? static_cast<int>(job.list[job.start(crew.step) + row]) : -1;
    const Move own = Most > 0 ? Move::draw(job.values[crew.step].dropout_key, row, Most) : Move{};
    int sources[kPictures];
    const Element* starts[kPictures];
    Move moves[kPictures]{};
    unrolled<kPictures>([&](int i) {
      sources[i] = __shfl_sync(kAllLanes, source, i);
      starts[i] = data + job.samples.row_start(max(sources[i], 0), Maps::kLines);
      if (Most > 0) moves[i] = {__shfl_sync(kAllLanes, own.y, i), __shfl_sync(kAllLanes, own.x, i)};
    });
    const float* const shift = job.samples.shift;
    const float* const scale = job.samples.scale;
    // Several columns at a time, so that their loads are in flight together.
    constexpr int kTogether = Maps::kLines > 2 * Crew::kThreads && Most == 0 ? 4 : 2;
#pragma unroll 1
    for (unsigned first = threadIdx.x; first < Maps::kLines; first += kTogether * Crew::kThreads) {
      Pictures lines[kTogether];
      unrolled<kTogether>([&](int n) {
        const unsigned column = min(first + n * Crew::kThreads, Maps::kLines - 1);
        lines[n] = Pictures::from([&](int i) {
          const unsigned from = Most > 0 ? Maps::moved(column, moves[i]) : column;
          const float value = __ldg(starts[i] + from);
          return (value - __ldg(shift + from)) * __ldg(scale + from);
        });
      });
      unrolled<kTogether>([&](int n) {
        const unsigned column = first + n * Crew::kThreads;
        const Line line = Pictures::from([&](int i) { return sources[i] >= 0 ? lines[n][i] : 0; }).line();
        if (column < Maps::kLines) result[Maps::line_of(column)] = line;
      });
    }
  }
};

}  // namespace sprintnn::cuda::conv
