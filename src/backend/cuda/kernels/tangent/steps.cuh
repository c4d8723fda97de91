// The steps of a tangent graph other than the products; step/tangents.hpp says what they compute. A tensor is
// given as its place in the scratch, and the generated code puts a barrier after each step.
#pragma once

#include "backend/cuda/kernels/tangent/tile.cuh"
#include "core/grid_cell.hpp"

namespace sprintnn::cuda::tangents {

/// Calls `visit(column, row)`, with the rows in runs. Neighbouring lanes fall in different banks.
template <int Width, int Rows, int Length = 1>
__forceinline__ void for_each_element(auto visit) {
  constexpr int kInQuad = kQuad / Length;
  for_each_index<Width * Rows / Length>(
      [&](int i) { visit(i / kInQuad % Width, i / kInQuad / Width * kQuad + i % kInQuad); });
}

/// `along(stream)` is the input that a stream is the first derivative by, or else negative. The shifts and
/// then the scales start the parameters.
template <int Result, class Tile>
__forceinline__ void load_inputs(const Tile& tile, auto along) {
  constexpr int kInputs = Tile::Rule::kInputs;
  for_each_element<kInputs, Tile::kRows>([&](int input, int row) {
    const int stream = row / Tile::kPoints;
    const auto* const given = tile.row(row % Tile::kPoints);
    const auto value = stream == 0                ? given[input] - tile.parameters()[input]
                       : along(stream) == kInputs ? given[kInputs + input]
                       : along(stream) == input   ? 1
                                                  : 0;
    tile.scratch()[Result + input * Tile::kPitch + row] = value * tile.parameters()[kInputs + input];
  });
}

template <int Gradient, class Tile>
__forceinline__ void store_input_gradient(const Tile& tile) {
  constexpr int kInputs = Tile::Rule::kInputs;
  for_each_index<Tile::kPoints * kInputs>([&](int i) {
    if (tile.arguments.by_inputs == nullptr || i / kInputs >= tile.count) return;
    tile.arguments.by_inputs[tile.first * kInputs + i] =
        tile.scratch()[Gradient + i % kInputs * Tile::kPitch + i / kInputs] *
        tile.parameters()[kInputs + i % kInputs];
  });
}

/// One stream of a tensor.
template <int Pitch, bool Adds>
struct Plane {
  static constexpr bool kAdds = Adds;
  int first;

  [[nodiscard]] int place(int column, int point) const { return first + column * Pitch + point; }
};

/// `Formula::at(variables, results)` works on one element of each plane. It reads the first `Reads` of them,
/// and writes the others.
template <class Formula, int Width, int Reads, class Tile, class... Planes>
__noinline__ void pointwise(Tile tile, Planes... planes) {
  using Real = typename Tile::Real;
  constexpr int kPlanes = sizeof...(Planes);
  constexpr bool kIsLight = kPlanes <= 16 && sizeof(Real) == sizeof(float);
  constexpr int kLength = kIsLight && Width * Tile::kPoints > 2 * kThreads ? kQuad : 1;
  for_each_element<Width, Tile::kPoints, kLength>([&](int column, int point) {
    constexpr bool kAdds[]{Planes::kAdds...};
    Real* const places[]{tile.scratch() + planes.place(column, point)...};
    Run<Real, kLength> runs[kPlanes];
    unrolled<Reads>([&](int plane) { runs[plane] = run_at<kLength>(places[plane]); });
    unrolled<kLength>([&](int i) {
      Real values[kPlanes];
      unrolled<Reads>([&](int plane) { values[plane] = runs[plane][i]; });
      Formula::at(values, values + Reads);
      unrolled<kPlanes - Reads>([&](int result) { runs[Reads + result][i] = values[Reads + result]; });
    });
    unrolled<kPlanes - Reads>([&](int result) {
      Run<Real, kLength>& place = run_at<kLength>(places[Reads + result]);
      Run<Real, kLength> run = runs[Reads + result];
      if (kAdds[Reads + result]) unrolled<kLength>([&, held = place](int i) { run[i] += held[i]; });
      place = run;
    });
  });
}

template <int Place, int Count, class Tile>
__forceinline__ void clear(const Tile& tile) {
  for_each_index<Count>([&](int i) { tile.scratch()[Place + i] = 0; });
}

template <int Width, int From, int To, bool Adds, class Tile>
__forceinline__ void copy_columns(const Tile& tile) {
  for_each_element<Width, Tile::kRows>([&](int column, int row) {
    auto* const place = tile.scratch() + column * Tile::kPitch + row;
    place[To] = Adds ? place[To] + place[From] : place[From];
  });
}

/// Puts parameters in the value's stream, and 0 in any other of `Rows`.
template <int Width, int Rows, int From, int Result, class Tile>
__forceinline__ void spread(const Tile& tile) {
  for_each_element<Width, Rows>([&](int column, int row) {
    tile.scratch()[Result + column * pitch_for(Rows) + row] =
        row < Tile::kPoints ? tile.parameters()[From + column] : 0;
  });
}

/// The gradient by parameters that every point adds to its columns, as biases are.
template <int Width, int Pitch, int Stride, class Tile>
__noinline__ void vector_gradient(Tile tile, int from, Index learned) {
  const auto* const gradients = tile.scratch() + from;
  if (tile.makes_jacobian()) {
    return for_each_element<Width, Tile::kPoints>([&](int column, int point) {
      if (point < tile.count)
        tile.jacobian(point, learned + column * Stride) = gradients[column * Pitch + point];
    });
  }
  for_each_index<Width, kThreads - round_up(Width, kLanes) % kThreads>([&](int column) {
    typename Tile::Real sum = 0;
#pragma unroll 4
    for (int point = 0; point < Tile::kPoints; point += kQuad) {
      const auto run = run_at<kQuad>(gradients + column * Pitch + point);
      sum += (run[0] + run[1]) + (run[2] + run[3]);
    }
    atomicAdd(tile.part(learned + column * Stride), sum);
  });
}

/// `Sources` is a place among the parameters.
template <int Width, int Sources, int Operand, int Result, class Tile>
__forceinline__ void repeat_columns(const Tile& tile) {
  for_each_element<Width, Tile::kRows>([&](int column, int row) {
    const auto source = static_cast<int>(tile.parameters()[Sources + column]);
    tile.scratch()[Result + column * Tile::kPitch + row] =
        tile.scratch()[Operand + source * Tile::kPitch + row];
  });
}

template <int Width, int OperandWidth, int Sources, int Gradient, int Result, class Tile>
__forceinline__ void add_repeated_columns(const Tile& tile) {
  for_each_element<OperandWidth, Tile::kRows>([&](int source, int row) {
    typename Tile::Real sum = 0;
    for (int column = 0; column < Width; ++column) {
      if (static_cast<int>(tile.parameters()[Sources + column]) == source)
        sum += tile.scratch()[Gradient + column * Tile::kPitch + row];
    }
    tile.scratch()[Result + source * Tile::kPitch + row] += sum;
  });
}

/// Taking the mean is its own transpose, so this serves both passes.
template <int Width, int From, int To, bool Adds, class Tile>
__forceinline__ void spread_mean(const Tile& tile) {
  for_each_index<Tile::kRows>([&](int row) {
    auto* const first = tile.scratch() + row;
    typename Tile::Real sum = 0;
    for (int column = 0; column < Width; ++column) sum += first[From + column * Tile::kPitch];
    for (int column = 0; column < Width; ++column)
      first[To + column * Tile::kPitch] = (Adds ? first[To + column * Tile::kPitch] : 0) + sum / Width;
  });
}

/// Calls `visit(point, its place in a flat tensor, that in the table)`. `Lower` has a tensor for each axis.
template <int Width, int Features, int Corner, int... Lower, class Tile>
__forceinline__ void for_each_entry(const Tile& tile, const GridLevel* levels, auto visit) {
  for_each_element<Width, Tile::kPoints>([&](int column, int point) {
    const int place = column * Tile::kFlatPitch + point;
    const typename Tile::Real lower[]{tile.scratch()[Lower + place]...};
    const Index entry = levels[column / Features].corner_entry(lower, sizeof...(Lower), Corner);
    visit(point, place, entry * Features + column % Features);
  });
}

template <int Result, int... Where, class Tile>
__forceinline__ void look_up(const Tile& tile, const GridLevel* levels) {
  for_each_entry<Where...>(tile, levels, [&](int /*point*/, int place, Index value) {
    tile.scratch()[Result + place] = tile.arguments.table[value];
  });
}

/// Two corners may be one entry. The same thread has both, so the Jacobian needs no atomics.
template <int Gradient, int... Where, class Tile>
__forceinline__ void table_gradient(const Tile& tile, const GridLevel* levels) {
  for_each_entry<Where...>(tile, levels, [&](int point, int place, Index value) {
    if (point >= tile.count) return;
    if (tile.makes_jacobian()) {
      tile.jacobian(point, value) += tile.scratch()[Gradient + place];
    } else {
      add_exactly(tile.arguments.table_sums[value], tile.scratch()[Gradient + place]);
    }
  });
}

}  // namespace sprintnn::cuda::tangents
