// Hopper's warpgroup products: 64 rows at a time, with the right factor read straight from shared memory.
#pragma once

#include "backend/cuda/kernels/fragment.cuh"

namespace sprintnn::cuda {

/// Describes a factor that starts `offset` after `address` in shared memory. Its blocks of 8 × 8 values are
/// `Leading` apart along the terms, and `Stride` across. All three are in units of 16 bytes.
template <unsigned Leading, unsigned long long Stride>
__forceinline__ unsigned long long matrix_descriptor(unsigned address, unsigned offset) {
  return Stride << 32U | ((address & 0x3ffffU) / 16 + offset + (Leading << 16U));
}

#define SPRINTNN_SUMS(f)                                                                            \
  "+f"((f)[0]), "+f"((f)[1]), "+f"((f)[2]), "+f"((f)[3]), "+f"((f)[4]), "+f"((f)[5]), "+f"((f)[6]), \
      "+f"((f)[7])

/// Starts d += a × b for one tile or four, with the left factor in registers.
template <int Tiles, bool ByColumns>
__forceinline__ void start_product(Fragment* d, uint4 a, unsigned long long b) {
  if constexpr (Tiles == 4) {
    asm volatile(
        "wgmma.mma_async.sync.aligned.m64n64k16.f32.bf16.bf16 "
        "{%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18, %19, %20, "
        "%21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31}, "
        "{%32, %33, %34, %35}, %36, 1, 1, 1, %37;"
        : SPRINTNN_SUMS(d[0]), SPRINTNN_SUMS(d[1]), SPRINTNN_SUMS(d[2]), SPRINTNN_SUMS(d[3])
        : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "l"(b), "n"(int{ByColumns}));
  } else {
    asm volatile(
        "wgmma.mma_async.sync.aligned.m64n16k16.f32.bf16.bf16 "
        "{%0, %1, %2, %3, %4, %5, %6, %7}, "
        "{%8, %9, %10, %11}, %12, 1, 1, 1, %13;"
        : SPRINTNN_SUMS(d[0])
        : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "l"(b), "n"(int{ByColumns}));
  }
}

/// The same, with both factors the columns of shared matrices.
template <int Tiles, bool ByColumns>
__forceinline__ void start_product(Fragment* d, unsigned long long a, unsigned long long b) {
  static_assert(ByColumns);
  if constexpr (Tiles == 4) {
    asm volatile(
        "wgmma.mma_async.sync.aligned.m64n64k16.f32.bf16.bf16 "
        "{%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18, %19, %20, "
        "%21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31}, "
        "%32, %33, 1, 1, 1, 1, 1;"
        : SPRINTNN_SUMS(d[0]), SPRINTNN_SUMS(d[1]), SPRINTNN_SUMS(d[2]), SPRINTNN_SUMS(d[3])
        : "l"(a), "l"(b));
  } else {
    asm volatile(
        "wgmma.mma_async.sync.aligned.m64n16k16.f32.bf16.bf16 "
        "{%0, %1, %2, %3, %4, %5, %6, %7}, "
        "%8, %9, 1, 1, 1, 1, 1;"
        : SPRINTNN_SUMS(d[0])
        : "l"(a), "l"(b));
  }
}

/// Keeps the compiler from moving a use of the sums across a fence or a wait.
template <int Tiles>
__forceinline__ void pin(Fragment (&sums)[Tiles]) {
#pragma unroll
  for (Fragment& tile : sums) asm volatile("" : SPRINTNN_SUMS(tile)::"memory");
}

#undef SPRINTNN_SUMS

/// Adds the 16 terms of tile `term` to a whole row of tiles.
template <class Right, bool ByColumns, int Tiles>
__forceinline__ void start_products(Fragment (&sums)[Tiles], auto left, int term, const Right& right = {}) {
#pragma unroll
  for (int tile = 0; tile + 4 <= Tiles; tile += 4) {
    start_product<4, ByColumns>(&sums[tile], left, right.template factor<ByColumns>(tile, term));
  }
#pragma unroll
  for (int tile = Tiles / 4 * 4; tile < Tiles; ++tile) {
    start_product<1, ByColumns>(&sums[tile], left, right.template factor<ByColumns>(tile, term));
  }
}

inline void begin_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }

inline void commit_products() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

inline void await_products() { asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory"); }

inline void finish_products() {
  commit_products();
  await_products();
}

/// Lets wgmma see what this thread has stored in shared memory, after the next barrier.
inline void show_to_products() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

/// A block barrier after which wgmma sees what any thread stored.
inline void sync_for_products() {
  show_to_products();
  __syncthreads();
}

}  // namespace sprintnn::cuda
