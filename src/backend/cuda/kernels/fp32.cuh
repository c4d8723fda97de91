// Tile products in true float32, with the interface described in bf16.cuh.
//
// A lane that summed only its own 2 × 4 results would wait on shared memory. Instead each takes all 16 rows
// of its 4 columns for an eighth of the terms, which is 64 multiply-adds for 5 loads, and `finish` adds up
// the eighths.
#pragma once

#include "backend/cuda/kernels/fragment.cuh"

namespace sprintnn::cuda {

struct Fp32 {
  using Operand = Packed<2>;
  static constexpr int kUnroll = 1;

  /// A piece holds one term of the four vectors 2q, 2q + 1, 2q + 8 and 2q + 9. The lane's terms are its
  /// fragment rows. The exclusive-or keeps the warp's loads in different banks.
  static int piece_index(int q) { return (lane() & ~3) + (q ^ (lane() / 8)); }

  static Operand columns_of(const Fragment& f) {
    return {{bits_of(f[0], f[1], f[4], f[5]), bits_of(f[2], f[3], f[6], f[7])}, 16 * piece_index(lane() % 4)};
  }

  static Operand rows_of(const Fragment& f) {
    Fragment transposed;
#pragma unroll
    for (int block = 0; block < 4; ++block) {
      const unsigned first = __float_as_uint(f[2 * block]);
      const unsigned second = __float_as_uint(f[2 * block + 1]);
      const unsigned lows = transpose_halves(__byte_perm(first, second, 0x5410));
      const unsigned highs = transpose_halves(__byte_perm(first, second, 0x7632));
      const int mirrored = block / 2 + block % 2 * 2;
      transposed[2 * mirrored] = __uint_as_float(__byte_perm(lows, highs, 0x5410));
      transposed[2 * mirrored + 1] = __uint_as_float(__byte_perm(lows, highs, 0x7632));
    }
    return columns_of(transposed);
  }

  class Sum {
   public:
    void add(const char* a_tile, const char* b_tile) {
#pragma unroll
      for (int piece = 0; piece < 2; ++piece) {
        const float4 b = reinterpret_cast<const float4*>(b_tile)[piece * kLanes + piece_index(lane() % 4)];
#pragma unroll
        for (int q = 0; q < 4; ++q) {
          const float4 a = reinterpret_cast<const float4*>(a_tile)[piece * kLanes + piece_index(q)];
          add_row(rows_[2 * q], 0, a.x, b);
          add_row(rows_[2 * q + 1], 0, a.y, b);
          add_row(rows_[2 * q], 1, a.z, b);
          add_row(rows_[2 * q + 1], 1, a.w, b);
        }
      }
    }

    /// Three times, each lane gives away the half of its rows that its partner will end up with.
    [[nodiscard]] Fragment finish() {
      fold<4>();
      fold<2>();
      fold<1>();
      return rows_[0];
    }

   private:
    static void add_row(Fragment& f, int half, float a, float4 b) {
      f[2 * half] += a * b.x;
      f[2 * half + 1] += a * b.y;
      f[2 * half + 4] += a * b.z;
      f[2 * half + 5] += a * b.w;
    }

    template <int Kept>
    void fold() {
      const bool upper = (lane() & (4 * Kept)) != 0;
#pragma unroll
      for (int row = 0; row < Kept; ++row) {
        for_each_value([&](int i) {
          const float low = rows_[row][i];
          const float high = rows_[row + Kept][i];
          rows_[row][i] = (upper ? high : low) + __shfl_xor_sync(kAllLanes, upper ? low : high, 4 * Kept);
        });
      }
    }

    Fragment rows_[8]{};  ///< Partial sums for rows r and r + 8.
  };
};

}  // namespace sprintnn::cuda
