// Tile products in true float32, with the interface described in bf16.cuh.
#pragma once

#include "backend/cuda/kernels/fragment.cuh"

namespace sprintnn::cuda {

struct Fp32 {
  using Operand = Packed<2>;
  static constexpr int kUnroll = 1;

  /// A piece holds one term of the four vectors 2q, 2q + 8, 2q + 1 and 2q + 9. The lane's terms are its
  /// fragment rows. The exclusive-or keeps the warp's loads in different banks.
  static int piece_index(int q) { return (lane() & ~3) + (q ^ (lane() / 8)); }

  static Operand columns_of(const Fragment& f) {
    return {{bits_of(f[0], f[4], f[1], f[5]), bits_of(f[2], f[6], f[3], f[7])}, 16 * piece_index(lane() % 4)};
  }

  static Operand rows_of(const Fragment& f) { return columns_of(transposed(f)); }

  /// The stored form is that of `rows_of`, in which a lane's two rows are neighbours.
  static int stored_offset(int i) {
    return 64 * Fragment::column(i) + 16 * (lane() / 8 ^ lane() % 4) + lane() / 4 % 2 * 8;
  }

  static __forceinline__ void store(const Fragment& f, char* tile, auto write) {
    for_each_value([&](int i) {
      if (Fragment::half(i) == 0)
        write(reinterpret_cast<float2*>(tile + stored_offset(i)), float2{f[i], f[i + 2]});
    });
  }

  static Fragment load(const char* tile) {
    Fragment f;
    for_each_value([&](int i) {
      const float2 rows = *reinterpret_cast<const float2*>(tile + stored_offset(i));
      f[i] = Fragment::half(i) == 0 ? rows.x : rows.y;
    });
    return f;
  }

  static float element(const char* tile, int row, int column) {
    const int piece = 4 * column + (row % 8 / 2 ^ column % 8 / 2);
    return reinterpret_cast<const float*>(tile)[4 * piece + row % 2 * 2 + row / 8];
  }

  /// With several tiles each way, a lane has enough results of its own to sum.
  template <bool OverRows, int Down, int Across>
  static __forceinline__ void multiply_add(Fragment (&sums)[Down][Across], const char* const (&a)[Down],
                                           const char* const (&b)[Across], int offset) {
#pragma unroll
    for (int term = 0; term < kTile; term += OverRows ? 2 : 1) {
      if constexpr (OverRows) {
        add_two_rows(sums, a, b, offset, term);
      } else {
        add_column(sums, a, b, offset, term);
      }
    }
  }

  /// Here and below, the term is `first + term`, where a rolled loop's `first` shares no bit with `term`.
  template <int Down, int Across>
  static __forceinline__ void add_column(Fragment (&sums)[Down][Across], const char* const (&a)[Down],
                                         const char* const (&b)[Across], int offset, int term,
                                         int first = 0) {
    const int start = offset + first * 64;
    const int swizzle = first / 2 % 4;
    const auto piece = [&](int q) { return start + 16 * (4 * term + (q ^ swizzle ^ (term / 2 % 4))); };
    float4 right[Across];
#pragma unroll
    for (int n = 0; n < Across; ++n) right[n] = *reinterpret_cast<const float4*>(b[n] + piece(lane() % 4));
#pragma unroll
    for (int m = 0; m < Down; ++m) {
      const float2 left = *reinterpret_cast<const float2*>(a[m] + piece(lane() / 8) + lane() / 4 % 2 * 8);
#pragma unroll
      for (int n = 0; n < Across; ++n) {
        add_row(sums[m][n], 0, left.x, right[n]);
        add_row(sums[m][n], 1, left.y, right[n]);
      }
    }
  }

  template <int Down, int Across>
  static __forceinline__ void add_two_rows(Fragment (&sums)[Down][Across], const char* const (&a)[Down],
                                           const char* const (&b)[Across], int offset, int term,
                                           int first = 0) {
    // Column `low + high` of a tile; `low / 2` is `swizzle`.
    const auto rows = [&](const char* tile, int low, int swizzle, int high) {
      return *reinterpret_cast<const float2*>(
          tile + offset + 64 * low + 16 * (term / 4 ^ first / 4 ^ swizzle) + (64 * high + term % 4 * 4));
    };
    float2 right[Across][4];
#pragma unroll
    for (int n = 0; n < Across; ++n) {
#pragma unroll
      for (int i = 0; i < 4; ++i) right[n][i] = rows(b[n], lane() % 4 * 2, lane() % 4, i % 2 * 8 + i / 2);
    }
#pragma unroll
    for (int m = 0; m < 2 * Down; ++m) {
      const float2 left = rows(a[m / 2], lane() / 4, lane() / 8, m % 2 * 8);
#pragma unroll
      for (int n = 0; n < Across; ++n) {
        add_row(sums[m / 2][n], m % 2, left.x, {right[n][0].x, right[n][1].x, right[n][2].x, right[n][3].x});
        add_row(sums[m / 2][n], m % 2, left.y, {right[n][0].y, right[n][1].y, right[n][2].y, right[n][3].y});
      }
    }
  }

  static void add_row(Fragment& f, int half, float a, float4 b) {
    f[2 * half] += a * b.x;
    f[2 * half + 4] += a * b.y;
    f[2 * half + 1] += a * b.z;
    f[2 * half + 5] += a * b.w;
  }

  /// In a lone tile, a lane that summed only its own 2 × 4 results would wait on shared memory. Instead each
  /// takes all 16 rows of its 4 columns for an eighth of the terms, and `finish` adds up the eighths.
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
          add_row(rows_[2 * q + 1], 0, a.z, b);
          add_row(rows_[2 * q], 1, a.y, b);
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
