// The streaming kernel's side of `ColumnPairs`, in bfloat16. A pair is one register of a tile, and eight rows
// of it are one sector.
#pragma once

#include "backend/cuda/kernels/bf16.cuh"
#include "backend/cuda/kernels/column_pairs.cuh"

namespace sprintnn::cuda::streaming {

/// The pair and the row of the lane's register `i` of a tile.
inline int pair_of(int tile, int i) { return (tile * kTile + Fragment::column(2 * i)) / 2; }
inline int row_of(int first_row, int i) { return first_row + Fragment::row(2 * i); }

template <int Tiles>
struct PairTiles {
  uint4 tiles[Tiles];

  /// Rows from `end` on are padding.
  static __forceinline__ PairTiles load(const ColumnPairs& pairs, int first_row, int end) {
    PairTiles result;
#pragma unroll
    for (int tile = 0; tile < Tiles; ++tile) {
      const auto word = [&](int i) {
        const Index place = static_cast<Index>(pair_of(tile, i)) * pairs.pitch + row_of(first_row, i);
        return row_of(first_row, i) < end ? __ldcg(static_cast<const unsigned*>(pairs.features) + place) : 0U;
      };
      result.tiles[tile] = {word(0), word(1), word(2), word(3)};
    }
    return result;
  }
};

/// Stores the gradient by the inputs, and sums its magnitudes.
template <int Tiles>
class PairDeltas {
 public:
  __forceinline__ void store(const ColumnPairs& pairs, const Fragment& delta, int first_row, int end,
                             int tile) {
#pragma unroll
    for (int i = 0; i < Fragment::kValues / 2; ++i) {
      if (row_of(first_row, i) >= end) continue;
      const Index place = static_cast<Index>(pair_of(tile, i)) * pairs.pitch + row_of(first_row, i);
      static_cast<unsigned*>(pairs.deltas)[place] = round_to_bf16_pair(delta[2 * i], delta[2 * i + 1]);
      magnitudes_[tile][i / 2] += fabsf(delta[2 * i]) + fabsf(delta[2 * i + 1]);
    }
  }

  __forceinline__ void bound(const ColumnPairs& pairs) const {
#pragma unroll
    for (int i = 0; i < 2 * Tiles; ++i) {
      float sum = magnitudes_[i / 2][i % 2];
      for (int distance = 4; distance < kLanes; distance *= 2)
        sum += __shfl_xor_sync(kAllLanes, sum, distance);
      if (lane() < 4) bound_magnitudes(pairs, pair_of(i / 2, i % 2 * 2), sum);
    }
  }

 private:
  float magnitudes_[Tiles][2]{};
};

}  // namespace sprintnn::cuda::streaming
