// A dense layer's three products, by fused multiply-adds. The streams are more rows of them. A thread keeps a
// small block of sums, and reads each factor four values at a time, along the depth or across it as the
// factor lies. So no factor is ever transposed.
#pragma once

#include "backend/cuda/kernels/tangent/tile.cuh"

namespace sprintnn::cuda::tangents {

/// Lines whose terms are contiguous. They are spread evenly, and repeat the last one past the end.
template <class Real, int Count>
struct AlongDepth {
  static constexpr int kCount = Count;
  const Real* lines[Count];

  AlongDepth(const Real* matrix, int pitch, int line_count, int first) {
    unrolled<Count>(
        [&](int i) { lines[i] = matrix + min(line_of(i, line_count, first), line_count - 1) * pitch; });
  }

  static int line_of(int i, int line_count, int first) { return first + i * ceil_div(line_count, Count); }

  template <int Terms>
  __forceinline__ void read(int depth, Real (&terms)[Count][kQuad]) const {
    unrolled<Count>([&](int i) {
      const Run<Real, kQuad> run = run_at<kQuad>(lines[i] + depth);
      unrolled<Terms>([&](int term) { terms[i][term] = run[term]; });
    });
  }
};

/// Quads of contiguous lines, whose terms lie `Pitch` apart. They are spread in the same way.
template <class Real, int Quads, int Pitch>
struct AcrossDepth {
  static constexpr int kCount = Quads * kQuad;
  AlongDepth<Real, Quads> quads;

  AcrossDepth(const Real* matrix, int quad_count, int first) : quads(matrix, kQuad, quad_count, first) {}

  template <int Terms>
  __forceinline__ void read(int depth, Real (&terms)[kCount][kQuad]) const {
    unrolled<Terms * Quads>([&](int i) {
      const Run<Real, kQuad> run = run_at<kQuad>(quads.lines[i % Quads] + (depth + i / Quads) * Pitch);
      unrolled<kQuad>([&](int line) { terms[i % Quads * kQuad + line][i / Quads] = run[line]; });
    });
  }
};

template <int Terms, class Real, class Left, class Right>
__forceinline__ void add_terms(Real (&sums)[Left::kCount][Right::kCount], const Left& left,
                               const Right& right, int depth) {
  Real down[Left::kCount][kQuad];
  Real across[Right::kCount][kQuad];
  left.template read<Terms>(depth, down);
  right.template read<Terms>(depth, across);
  unrolled<Terms * Left::kCount>([&](int i) {
    const int term = i / Left::kCount;
    const int row = i % Left::kCount;
    unrolled<Right::kCount>([&](int column) { sums[row][column] += down[row][term] * across[column][term]; });
  });
}

template <int Depth, class Real, class Left, class Right>
__forceinline__ void multiply(Real (&sums)[Left::kCount][Right::kCount], const Left& left,
                              const Right& right) {
  constexpr int kUnroll = sizeof(Real) == sizeof(float) ? 4 : 1;
#pragma unroll kUnroll
  for (int depth = 0; depth + kQuad <= Depth; depth += kQuad) add_terms<kQuad>(sums, left, right, depth);
  if constexpr (Depth % kQuad != 0) add_terms<Depth % kQuad>(sums, left, right, Depth - Depth % kQuad);
}

/// The threads that so many blocks of sums take.
constexpr int threads_for(int down, int across) { return round_up(down, down > 1 ? 2 : 1) * across; }

/// Each four lanes are 2 by 2, since only such neighbours share a wide load.
template <int Down, int Across, int FirstThread = 0>
__forceinline__ void for_each_block(auto visit) {
  for_each_index<threads_for(Down, Across), FirstThread>([&](int i) {
    const int down = Down > 1 ? i % 2 + i / (2 * Across) * 2 : 0;
    if (down < Down) visit(down, Down > 1 ? i / 2 % Across : i);
  });
}

/// `from` and `to` are places in the scratch, and the other two among the parameters. Layers of one shape
/// share a copy of each routine, which shortens the compilation.
template <int Inputs, int Outputs, class Tile>
__noinline__ void dense(Tile tile, int from, int to, int weights, int biases) {
  using Real = typename Tile::Real;
  constexpr int kQuads = Tile::kRows / kQuad;
  constexpr int kDown = threads_for(Outputs, kQuads) <= kThreads                ? 1
                        : threads_for(ceil_div(Outputs, 2), kQuads) <= kThreads ? 2
                                                                                : 4;
  using Units = AlongDepth<Real, kDown>;
  for_each_block<ceil_div(Outputs, kDown), kQuads>([&](int first, int quad) {
    Real sums[kDown][kQuad];
    unrolled<kDown>([&](int i) {
      const int unit = min(Units::line_of(i, Outputs, first), Outputs - 1);
      const Real bias = quad * kQuad < Tile::kPoints ? tile.parameters()[biases + unit] : 0;
      unrolled<kQuad>([&](int row) { sums[i][row] = bias; });
    });
    multiply<Inputs>(sums, Units(tile.parameters() + weights, pitch_for(Inputs), Outputs, first),
                     AcrossDepth<Real, 1, Tile::kPitch>(tile.scratch() + from, kQuads, quad));
    unrolled<kDown>([&](int i) {
      if (const int unit = Units::line_of(i, Outputs, first); unit < Outputs)
        run_at<kQuad>(tile.scratch() + to + unit * Tile::kPitch + quad * kQuad) = {sums[i][0], sums[i][1],
                                                                                   sums[i][2], sums[i][3]};
    });
  });
}

/// The two backward products run side by side. Where each could fill the block, it takes half of it with
/// larger blocks of sums, which need fewer loads.
template <class Tile, int Inputs>
struct BackwardShape {
  static constexpr int kQuads = Tile::kRows / kQuad;
  static constexpr int kDown = ceil_div(Inputs, kQuad);
  static constexpr int kQuadsEach =
      sizeof(typename Tile::Real) == sizeof(float) && kDown * kQuads >= kThreads ? 2 : 1;
  static constexpr int kAcross = ceil_div(kQuads, kQuadsEach);
  static constexpr int kUsedThreads = round_up(threads_for(kDown, kAcross), kLanes);
};

template <int Inputs, int Outputs, bool Adds, class Tile>
__noinline__ void dense_backward(Tile tile, int delta, int to, int weights) {
  using Real = typename Tile::Real;
  using Shape = BackwardShape<Tile, Inputs>;
  for_each_block<Shape::kDown, Shape::kAcross>([&](int down, int first) {
    Real sums[kQuad][Shape::kQuadsEach * kQuad]{};
    multiply<Outputs>(
        sums, AcrossDepth<Real, 1, pitch_for(Inputs)>(tile.parameters() + weights, Shape::kDown, down),
        AcrossDepth<Real, Shape::kQuadsEach, Tile::kPitch>(tile.scratch() + delta, Shape::kQuads, first));
    unrolled<kQuad * Shape::kQuadsEach>([&](int i) {
      const int input = down * kQuad + i % kQuad;
      const int quad = first + i / kQuad * Shape::kAcross;
      if (input >= Inputs || quad >= Shape::kQuads) return;
      Run<Real, kQuad>& place = run_at<kQuad>(tile.scratch() + to + input * Tile::kPitch + quad * kQuad);
      Run<Real, kQuad> result = Adds ? place : Run<Real, kQuad>{};
      unrolled<kQuad>([&](int row) {
        const Real sum = sums[i % kQuad][i / kQuad * kQuad + row];
        result[row] = Adds ? result[row] + sum : sum;
      });
      place = result;
    });
  });
}

/// A point's row of the Jacobian is the sum, over the streams, of the outer products of its deltas and
/// inputs.
template <int Inputs, int Outputs, class Tile>
__forceinline__ void dense_jacobian(const Tile& tile, int from, int delta, Index learned) {
  for_each_index<Outputs * Inputs * Tile::kPoints>([&](int i) {
    const int point = i % Tile::kPoints;
    const int weight = i / Tile::kPoints;
    const auto* const deltas = tile.scratch() + delta + weight / Inputs * Tile::kPitch + point;
    const auto* const inputs = tile.scratch() + from + weight % Inputs * Tile::kPitch + point;
    typename Tile::Real sum = 0;
    unrolled<Tile::Rule::kStreams>(
        [&](int stream) { sum += deltas[stream * Tile::kPoints] * inputs[stream * Tile::kPoints]; });
    if (point < tile.count) tile.jacobian(point, learned + weight) = sum;
  });
}

template <int Inputs, int Outputs, class Tile>
__noinline__ void dense_gradient(Tile tile, int from, int delta, Index learned) {
  using Real = typename Tile::Real;
  if (tile.makes_jacobian()) return dense_jacobian<Inputs, Outputs>(tile, from, delta, learned);
  Real* const part = tile.part(learned);
  constexpr int kEach = ceil_div(Inputs * Outputs, kThreads / 2);
  constexpr int kAcross = kEach <= 2 || Inputs == 1 ? 1 : kEach <= 8 || Inputs == 2 ? 2 : 4;
  constexpr int kDown = kEach <= 1 || Outputs == 1                   ? 1
                        : kEach <= 4                                 ? 2
                        : kEach < 32 || sizeof(Real) > sizeof(float) ? 4
                                                                     : 8;
  using Units = AlongDepth<Real, kDown>;
  using Sources = AlongDepth<Real, kAcross>;
  for_each_block<ceil_div(Outputs, kDown), ceil_div(Inputs, kAcross),
                 BackwardShape<Tile, Inputs>::kUsedThreads>([&](int down, int across) {
    Real sums[kDown][kAcross]{};
    multiply<Tile::kRows>(sums, Units(tile.scratch() + delta, Tile::kPitch, Outputs, down),
                          Sources(tile.scratch() + from, Tile::kPitch, Inputs, across));
    unrolled<kDown * kAcross>([&](int i) {
      const int unit = Units::line_of(i / kAcross, Outputs, down);
      const int input = Sources::line_of(i % kAcross, Inputs, across);
      if (unit < Outputs && input < Inputs)
        atomicAdd(part + (unit * Inputs + input), sums[i / kAcross][i % kAcross]);
    });
  });
}

}  // namespace sprintnn::cuda::tangents
