// Tile products on the tensor cores. Bf16 and Fp32 have one interface:
//   an operand tile holds 16 vectors of length 16, which `rows_of` or `columns_of` takes from a fragment;
//   `Sum::add(a, b)` adds to element (i, j) the dot product of a's vector i and b's vector j;
//   `multiply_add` does the same for every pair of several tiles, each read `offset` bytes on;
//   `unpack` reverses `rows_of` if kUnpacksRows, and otherwise `columns_of`.
#pragma once

#include "backend/cuda/kernels/fragment.cuh"

namespace sprintnn::cuda {

inline unsigned round_to_bf16_pair(float low, float high) {
  unsigned pair = 0;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return pair;
}

struct Bf16 {
  using Operand = Packed<1>;
  /// How many `add`s are worth unrolling.
  static constexpr int kUnroll = 64;

  static Operand rows_of(const Fragment& f) {
    return {{{round_to_bf16_pair(f[0], f[1]), round_to_bf16_pair(f[2], f[3]), round_to_bf16_pair(f[4], f[5]),
              round_to_bf16_pair(f[6], f[7])}},
            16 * lane()};
  }

  static Operand columns_of(const Fragment& f) {
    const uint4 r = rows_of(f).pieces[0];
    return {{{transpose_halves(r.x), transpose_halves(r.z), transpose_halves(r.y), transpose_halves(r.w)}},
            16 * lane()};
  }

  static constexpr bool kUnpacksRows = true;
  static Fragment unpack(const char* tile) { return widen(load(tile)); }

  static Fragment widen(uint4 bits) {
    const auto low = [](unsigned pair) { return __uint_as_float(pair << 16U); };
    const auto high = [](unsigned pair) { return __uint_as_float(pair & 0xffff0000U); };
    return {{low(bits.x), high(bits.x), low(bits.y), high(bits.y), low(bits.z), high(bits.z), low(bits.w), high(bits.w)}};
  }

  template <int Down, int Across>
  static __forceinline__ void multiply_add(Fragment (&sums)[Down][Across], const char* const (&a)[Down],
                                           const char* const (&b)[Across], int offset) {
    uint4 columns[Across];
#pragma unroll
    for (int n = 0; n < Across; ++n) columns[n] = load(b[n] + offset);
#pragma unroll
    for (int m = 0; m < Down; ++m) {
      const uint4 rows = load(a[m] + offset);
#pragma unroll
      for (int n = 0; n < Across; ++n) {
        multiply_half(&sums[m][n][0], rows, columns[n].x, columns[n].z);
        multiply_half(&sums[m][n][4], rows, columns[n].y, columns[n].w);
      }
    }
  }

  class Sum {
   public:
    void add(const char* a_tile, const char* b_tile) { multiply_add(sum_, {a_tile}, {b_tile}, 0); }
    [[nodiscard]] Fragment finish() const { return sum_[0][0]; }

   private:
    Fragment sum_[1][1]{};
  };

 private:
  static uint4 load(const char* tile) { return reinterpret_cast<const uint4*>(tile)[lane()]; }

  static void multiply_half(float* c, uint4 a, unsigned b0, unsigned b1) {
    asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, "
        "{%0,%1,%2,%3};"
        : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
        : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b0), "r"(b1));
  }
};

}  // namespace sprintnn::cuda
