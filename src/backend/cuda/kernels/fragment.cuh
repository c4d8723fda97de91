#pragma once

#include "backend/cuda/kernels/sync.cuh"

namespace sprintnn::cuda {

/// A tile as `Pieces` 16-byte pieces for each lane of a warp.
template <int Pieces>
struct Packed {
  static constexpr int kPieces = Pieces;
  static constexpr int kPieceBytes = 16 * kLanes;
  static constexpr int kBytes = Pieces * kPieceBytes;

  uint4 pieces[Pieces];
  int offset;  ///< Of this lane's first piece.

  __forceinline__ void store(char* tile, auto write) const {
#pragma unroll
    for (int i = 0; i < Pieces; ++i)
      write(reinterpret_cast<uint4*>(tile + offset + i * kPieceBytes), pieces[i]);
  }

  void store(char* tile) const {
    store(tile, [](uint4* place, uint4 piece) { *place = piece; });
  }

  void send(char* tile, Barrier barrier, int rank) const {
#pragma unroll
    for (int i = 0; i < Pieces; ++i) {
      cuda::send(shared_address(tile) + offset + i * kPieceBytes, pieces[i], barrier, rank);
    }
  }
};

inline uint4 bits_of(float a, float b, float c, float d) {
  return {__float_as_uint(a), __float_as_uint(b), __float_as_uint(c), __float_as_uint(d)};
}

/// A 16 × 16 tile of floats spread over a warp, as the tensor cores leave their sums. Each lane has two rows
/// and four columns.
struct Fragment {
  static constexpr int kValues = 8;
  static constexpr int kBytes = Packed<2>::kBytes;

  float values[kValues];

  float& operator[](int i) { return values[i]; }
  float operator[](int i) const { return values[i]; }

  /// Which of the lane's two rows value `i` is in.
  static constexpr int half(int i) { return i / 2 % 2; }
  static int row(int i) { return lane() / 4 + 8 * half(i); }
  static int column(int i) { return lane() % 4 * 2 + i % 2 + i / 4 * 8; }

  /// Where an element is among the floats that `packed().store` leaves.
  static int place(int row, int column) {
    return column / 8 * 4 * kLanes + (row % 8 * 4 + column % 8 / 2) * 4 + row / 8 * 2 + column % 2;
  }

  [[nodiscard]] Packed<2> packed() const {
    return {{bits_of(values[0], values[1], values[2], values[3]),
             bits_of(values[4], values[5], values[6], values[7])},
            16 * lane()};
  }

  /// The reverse of `packed().store(tile)`.
  static Fragment load(const char* tile) {
    const auto* pieces = reinterpret_cast<const float4*>(tile) + lane();
    const float4 low = pieces[0];
    const float4 high = pieces[kLanes];
    return {{low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w}};
  }
};

/// Calls `visit(i)` for each of a lane's values, unrolled so that they stay in registers.
template <class Visit>
__forceinline__ void for_each_value(Visit visit) {
#pragma unroll
  for (int i = 0; i < Fragment::kValues; ++i) visit(i);
}

/// Transposes an 8 × 8 block of 16-bit values, of which each lane holds two.
inline unsigned transpose_halves(unsigned pair) {
  unsigned result = 0;
  asm volatile("movmatrix.sync.aligned.m8n8.trans.b16 %0, %1;" : "=r"(result) : "r"(pair));
  return result;
}

/// Each 8 × 8 block goes through the 16-bit instruction twice, once for each half of its floats.
inline Fragment transposed(const Fragment& f) {
  Fragment result;
#pragma unroll
  for (int block = 0; block < 4; ++block) {
    const unsigned first = __float_as_uint(f[2 * block]);
    const unsigned second = __float_as_uint(f[2 * block + 1]);
    const unsigned lows = transpose_halves(__byte_perm(first, second, 0x5410));
    const unsigned highs = transpose_halves(__byte_perm(first, second, 0x7632));
    const int mirrored = block / 2 + block % 2 * 2;
    result[2 * mirrored] = __uint_as_float(__byte_perm(lows, highs, 0x5410));
    result[2 * mirrored + 1] = __uint_as_float(__byte_perm(lows, highs, 0x7632));
  }
  return result;
}

}  // namespace sprintnn::cuda
