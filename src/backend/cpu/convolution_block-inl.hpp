// The register block of a convolution's products. Included once for each instruction set.
#if defined(SPRINTNN_CPU_CONVOLUTION_BLOCK_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef SPRINTNN_CPU_CONVOLUTION_BLOCK_INL
#undef SPRINTNN_CPU_CONVOLUTION_BLOCK_INL
#else
#define SPRINTNN_CPU_CONVOLUTION_BLOCK_INL
#endif

#include <algorithm>
#include <span>

#include "backend/cpu/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace sprintnn::cpu::HWY_NAMESPACE {

// NOLINTBEGIN(modernize-avoid-c-arrays): std::array is compiled without this instruction set.

/// As many sums as stay in registers: this many positions, times this many columns of the weights.
constexpr int kPositions = kVectorsPerRow == 1 ? 4 : 1;
constexpr int kMostColumns = std::clamp(12 / kVectorsPerRow, 1, 6);
constexpr int kVectors = kPositions * kVectorsPerRow;

enum class Direction { forward, backward };

/// For each position and column, sums weights[term][column] × the slot at from[position] + terms[term].
/// Forward it starts from the column's bias and stores; backward it adds to the slot at to[position] +
/// columns[column].
struct Block {
  const float* weights;
  const float* biases;
  std::span<const int> terms;
  const int* columns;
  const float* from[kPositions];
  float* to[kPositions];
  int positions;
};

template <Direction kDirection, int kColumns>
HWY_NOINLINE void multiply_block(const Block& block) {
  const Floats floats;
  Vector sums[kColumns][kVectors];
#pragma GCC unroll 8
  for (int column = 0; column < kColumns; ++column) {
#pragma GCC unroll 16
    for (int v = 0; v < kVectors; ++v)
      sums[column][v] = hn::Set(floats, kDirection == Direction::forward ? block.biases[column] : 0);
  }
  const float* weights = block.weights;
#pragma GCC unroll 2
  for (const int term : block.terms) {
    Vector values[kVectors];
#pragma GCC unroll 16
    for (int v = 0; v < kVectors; ++v)
      values[v] = hn::Load(floats, block.from[v / kVectorsPerRow] + term + v % kVectorsPerRow * kLanes);
#pragma GCC unroll 8
    for (int column = 0; column < kColumns; ++column) {
      const Vector weight = hn::Set(floats, weights[column]);
#pragma GCC unroll 16
      for (int v = 0; v < kVectors; ++v) sums[column][v] = hn::MulAdd(weight, values[v], sums[column][v]);
    }
    weights += kTile;
  }
#pragma GCC unroll 16
  for (int v = 0; v < kVectors; ++v) {
    if (v >= kVectorsPerRow && v / kVectorsPerRow >= block.positions) break;
    float* const start = block.to[v / kVectorsPerRow] + v % kVectorsPerRow * kLanes;
#pragma GCC unroll 8
    for (int column = 0; column < kColumns; ++column) {
      float* const to = start + block.columns[column];
      const Vector sum = sums[column][v];
      hn::Store(kDirection == Direction::forward ? sum : hn::Add(hn::Load(floats, to), sum), floats, to);
    }
  }
}

template <Direction kDirection, int kColumns = kMostColumns>
HWY_INLINE void multiply_columns(const Block& block, int columns) {
  if constexpr (kColumns > 1) {
    if (columns < kColumns) return multiply_columns<kDirection, kColumns - 1>(block, columns);
  }
  multiply_block<kDirection, kColumns>(block);
}

// NOLINTEND(modernize-avoid-c-arrays)

}  // namespace sprintnn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
