// Tile products on the tensor cores. Bf16 and Fp32 have one interface:
//   an operand tile holds 16 vectors of length 16, which `rows_of` or `columns_of` takes from a fragment;
//   `Sum::add(a, b)` adds to element (i, j) the dot product of a's vector i and b's vector j.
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

  class Sum {
   public:
    void add(const char* a_tile, const char* b_tile) {
      const uint4 a = reinterpret_cast<const uint4*>(a_tile)[lane()];
      const uint4 b = reinterpret_cast<const uint4*>(b_tile)[lane()];
      multiply_add(&sum_[0], a, b.x, b.z);
      multiply_add(&sum_[4], a, b.y, b.w);
    }

    [[nodiscard]] Fragment finish() const { return sum_; }

   private:
    static void multiply_add(float* c, uint4 a, unsigned b0, unsigned b1) {
      asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, "
          "{%0,%1,%2,%3};"
          : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
          : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b0), "r"(b1));
    }

    Fragment sum_{};
  };
};

}  // namespace sprintnn::cuda
