// Tile products on the tensor cores. Bf16 and Fp32 have one interface:
//   an operand tile holds 16 vectors of length 16, which `rows_of` or `columns_of` takes from a fragment;
//   `Sum::add(a, b)` adds to element (i, j) the dot product of a's vector i and b's vector j;
//   `store` and `load` use a form that serves for both rows and columns, which halves the traffic to memory,
//   and `element` reads one value of it;
//   `multiply_add` sums every pair of several tiles, each read `offset` bytes on: the rows of stored tiles
//   with operands, or if OverRows the columns of stored tiles on both sides.
#pragma once

#include "backend/cuda/kernels/fragment.cuh"

namespace sprintnn::cuda {

inline unsigned round_to_bf16_pair(float low, float high) {
  unsigned pair = 0;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return pair;
}

constexpr unsigned kTwoOnes = 0x3f803f80;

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

  /// Four 8 × 8 blocks, which ldmatrix reads either way round.
  static __forceinline__ void store(const Fragment& f, char* tile, auto write) {
    const uint4 pairs = rows_of(f).pieces[0];
    auto* place = reinterpret_cast<unsigned*>(tile) + lane();
    write(place, pairs.x);
    write(place + kLanes, pairs.y);
    write(place + 2 * kLanes, pairs.z);
    write(place + 3 * kLanes, pairs.w);
  }

  static Fragment load(const char* tile) {
    const auto* place = reinterpret_cast<const unsigned*>(tile) + lane();
    return widen({place[0], place[kLanes], place[2 * kLanes], place[3 * kLanes]});
  }

  static float element(const char* tile, int row, int column) {
    const int place = (row / 8 + column / 8 * 2) * 64 + row % 8 * 8 + column % 8;
    return __uint_as_float(unsigned{reinterpret_cast<const unsigned short*>(tile)[place]} << 16U);
  }

  static Fragment widen(uint4 bits) {
    const auto low = [](unsigned pair) { return __uint_as_float(pair << 16U); };
    const auto high = [](unsigned pair) { return __uint_as_float(pair & 0xffff0000U); };
    return {{low(bits.x), high(bits.x), low(bits.y), high(bits.y), low(bits.z), high(bits.z), low(bits.w),
             high(bits.w)}};
  }

  template <bool OverRows, int Down, int Across>
  static __forceinline__ void multiply_add(Fragment (&sums)[Down][Across], const char* const (&a)[Down],
                                           const char* const (&b)[Across], int offset) {
    uint4 right[Across];
#pragma unroll
    for (int n = 0; n < Across; ++n)
      right[n] = OverRows ? load_stored<true>(b[n] + offset) : load_operand(b[n] + offset);
#pragma unroll
    for (int m = 0; m < Down; ++m) {
      const uint4 left = load_stored<OverRows>(a[m] + offset);
#pragma unroll
      for (int n = 0; n < Across; ++n) multiply_tiles(sums[m][n], left, right[n]);
    }
  }

  /// One instruction: 16 × 16 times 16 × 8.
  static void multiply_half(float* c, uint4 a, unsigned b0, unsigned b1) {
    asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, "
        "{%0,%1,%2,%3};"
        : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
        : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b0), "r"(b1));
  }

  /// Each lane gives the address of one line of the four blocks in shared memory.
  template <bool Columns>
  static uint4 load_lines(unsigned line) {
    uint4 r{};
    if constexpr (Columns) {
      asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                   : "=r"(r.x), "=r"(r.z), "=r"(r.y), "=r"(r.w)
                   : "r"(line)
                   : "memory");
    } else {
      asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                   : "=r"(r.x), "=r"(r.y), "=r"(r.z), "=r"(r.w)
                   : "r"(line)
                   : "memory");
    }
    return r;
  }

  static void multiply_tiles(Fragment& sum, uint4 a, uint4 b) {
    multiply_half(&sum[0], a, b.x, b.z);
    multiply_half(&sum[4], a, b.y, b.w);
  }

  class Sum {
   public:
    void add(const char* a_tile, const char* b_tile) {
      multiply_tiles(sum_, load_operand(a_tile), load_operand(b_tile));
    }
    [[nodiscard]] Fragment finish() const { return sum_; }

   private:
    Fragment sum_{};
  };

 private:
  static uint4 load_operand(const char* tile) { return reinterpret_cast<const uint4*>(tile)[lane()]; }

  template <bool Columns>
  static uint4 load_stored(const char* tile) {
    return load_lines<Columns>(shared_address(tile) + 16 * lane());
  }
};

}  // namespace sprintnn::cuda
