// A block's rows times packed weights, which come through the ring term after term.
#pragma once

#include "backend/cuda/kernels/ensemble/publisher.cuh"
#include "backend/cuda/kernels/ring.cuh"
#include "backend/cuda/kernels/tile_routines.cuh"

namespace sprintnn::cuda::ensemble {

/// Members differ in the room that their tensors leave, so the ring's place is known only at run time.
template <class Config>
using MemberRing = Ring<Config, RingPlace>;

/// `Own` is `Instruction`, or a struct that fixes one.
template <class Config, class Own>
class Product {
 public:
  explicit __forceinline__ Product(const Own& instruction)
      : instruction_(instruction),
        terms_(whole_tiles(instruction.first_columns)),
        columns_(whole_tiles(instruction.columns)),
        bias_bytes_(instruction.routine == Routine::dense ? columns_ * kTile * sizeof(float) : 0) {}

  /// For the fetching warp.
  __forceinline__ void fetch(MemberRing<Config>& ring, const char* packed) const {
    const int term_bytes = columns_ * kTileBytes;
#pragma unroll 1
    for (int first = 0; first < terms_; first += instruction_.slot_terms) {
      const int biases = first == 0 ? bias_bytes_ : 0;
      ring.fetch_slot({packed + instruction_.weights + first * term_bytes - biases, 0,
                       biases + min(instruction_.slot_terms, terms_ - first) * term_bytes},
                      1);
    }
  }

  /// The warp's tiles start at `row` and `column`. Any past the last column repeat it.
  template <int Down, int Across>
  __forceinline__ void run(Fragment (&sums)[Down][Across], MemberRing<Config>& ring, int row,
                           int column) const {
    static_assert(Config::kRowTiles % Down == 0);
    const char* left[Down];
#pragma unroll
    for (int m = 0; m < Down; ++m)
      left[m] = shared_memory() + instruction_.first + Publisher<Config>::place(row, 0, terms_) +
                Publisher<Config>::place(m, 0, terms_);
    const char* slot = ring.acquire();
#pragma unroll
    for (int n = 0; n < Across; ++n) {
      Fragment biases{};
      if (bias_bytes_ > 0)
        biases = spread_row(reinterpret_cast<const float*>(slot), within<Across>(column + n));
#pragma unroll
      for (int m = 0; m < Down; ++m) sums[m][n] = biases;
    }
    slot += bias_bytes_;
    // Rolled, since a step that outgrows the instruction cache runs at the speed of its misses.
#pragma unroll 1
    for (int first = 0; first < terms_; first += instruction_.slot_terms) {
      if (first > 0) slot = ring.acquire();
      const int remaining = terms_ - first;
      const char* right[Across];
#pragma unroll
      for (int n = 0; n < Across; ++n) right[n] = slot + within<Across>(column + n) * kTileBytes;
      const int each = instruction_.slot_terms;
      const int count = Own::kFixed ? each : min(each, remaining);
#pragma unroll kUnroll
      for (int term = 0; term < count; ++term) {
        if (Own::kFixed && terms_ % each != 0 && term == terms_ % each && remaining == term) break;
        add_tile(sums, left, right);
#pragma unroll
        for (const char*& panel : left) panel += Publisher<Config>::kRunBytes;
#pragma unroll
        for (const char*& panel : right) panel += columns_ * kTileBytes;
      }
      ring.release();
    }
  }

  /// For a warp that has no tile of the result.
  __forceinline__ void skip(MemberRing<Config>& ring) const {
#pragma unroll 1
    for (int first = 0; first < terms_; first += instruction_.slot_terms) ring.skip(1);
  }

 private:
  using Math = typename Config::Math;
  static constexpr int kTileBytes = Math::Operand::kBytes;
  static constexpr int kUnroll = Own::kFixed || Math::kUnroll < 4 ? Math::kUnroll : 4;

  template <int Across>
  [[nodiscard]] int within(int column) const {
    return Own::kFixed && columns_ % Across == 0 ? column : min(column, columns_ - 1);
  }

  /// In float32 a whole tile's instructions would crowd the nearest cache, so it takes a few terms at a time.
  template <int Down, int Across>
  static __forceinline__ void add_tile(Fragment (&sums)[Down][Across], const char* const (&left)[Down],
                                       const char* const (&right)[Across]) {
    if constexpr (kTileBytes == Fragment::kBytes && Down * Across >= 4) {
      constexpr int kTermsAtOnce = Down * Across == 4 ? 8 : 4;
#pragma unroll 1
      for (int first = 0; first < kTile; first += kTermsAtOnce) {
#pragma unroll
        for (int term = 0; term < kTermsAtOnce; ++term) Math::add_column(sums, left, right, 0, term, first);
      }
    } else {
      Math::template multiply_add<false>(sums, left, right, 0);
    }
  }

  const Own& instruction_;
  int terms_;
  int columns_;
  int bias_bytes_;
};

}  // namespace sprintnn::cuda::ensemble
