// Barriers, counters and asynchronous copies. Shared memory is addressed by its 32-bit offsets.
// SPRINTNN_HOPPER selects the instructions of compute capability 9.0; the others need 8.0.
#pragma once

#include "backend/cuda/kernels/arguments.hpp"

namespace sprintnn::cuda {

constexpr unsigned kAllLanes = ~0U;

inline int lane() { return static_cast<int>(threadIdx.x % kLanes); }

/// Through a shuffle, so that the compiler knows it to be the same across the warp.
inline int warp() { return __shfl_sync(kAllLanes, static_cast<int>(threadIdx.x / kLanes), 0); }

inline char* shared_memory() {
  extern __shared__ uint4 memory[];
  return reinterpret_cast<char*>(memory);
}

inline unsigned shared_address(const void* pointer) {
  return static_cast<unsigned>(__cvta_generic_to_shared(pointer));
}

/// Spins until `ready()`. A wait that outlasts any honest one ends the launch with an error instead of a
/// hang.
template <class Ready>
__forceinline__ void spin_until(Ready ready) {
  constexpr long long kPatienceCycles = 60'000'000'000;
  if (ready()) return;
  const long long start = clock64();
  while (!ready()) {
    if (clock64() - start > kPatienceCycles) __trap();
  }
}

/// Each set of warps that meets needs a barrier of its own, since one set may wait while another passes.
/// `__syncthreads` has barrier 0.
enum NamedBarrier : unsigned char { kComputeBarrier = 1, kSignalBarrier, kTableBarrier };

/// A barrier of the first `warps` warps, which leaves the fetching warp free.
inline void sync_warps(int warps) {
  asm volatile("bar.sync %0, %1;" ::"n"(int{kComputeBarrier}), "r"(warps * kLanes) : "memory");
}

/// Follows a block barrier, so that the release covers every thread's stores.
inline void signal_counter(unsigned* counter) {
  asm volatile("red.release.gpu.global.add.u32 [%0], 1;" ::"l"(counter) : "memory");
}

/// What was stored before the counter reached `count` may then be copied.
inline void await_counter(const unsigned* counter, unsigned count) {
  spin_until([&] {
    unsigned seen = 0;
    asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(seen) : "l"(counter) : "memory");
    return static_cast<int>(seen - count) >= 0;
  });
#if SPRINTNN_HOPPER
  asm volatile("fence.proxy.async.global;" ::: "memory");
#endif
}

/// Starts copying 16 bytes to shared memory.
inline void copy_async(unsigned to, const char* from) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(to), "l"(from) : "memory");
}

inline void prefetch_to_l2(const void* address) { asm volatile("prefetch.global.L2 [%0];" ::"l"(address)); }

/// The cache policy for lines that will have left L2 before their next use anyway.
inline unsigned long long evict_first_policy() {
  unsigned long long policy = 0;
  asm("createpolicy.fractional.L2::evict_first.b64 %0, 1.0;" : "=l"(policy));
  return policy;
}

/// Only a hint, and none before Hopper. `bytes` is a multiple of 16.
inline void prefetch_evicting_first([[maybe_unused]] const void* start, [[maybe_unused]] int bytes) {
#if SPRINTNN_HOPPER
  asm volatile("cp.async.bulk.prefetch.L2.global.L2::cache_hint [%0], %1, %2;" ::"l"(start), "r"(bytes),
               "l"(evict_first_policy()));
#endif
}

inline void store_evicting_first(uint4* place, uint4 value) {
  asm volatile("st.global.L2::cache_hint.v4.u32 [%0], {%1, %2, %3, %4}, %5;" ::"l"(place), "r"(value.x),
               "r"(value.y), "r"(value.z), "r"(value.w), "l"(evict_first_policy())
               : "memory");
}

/// Lets the next kernel start its set-up.
inline void admit_next_kernel() {
#if SPRINTNN_HOPPER
  asm volatile("griddepcontrol.launch_dependents;" ::: "memory");
#endif
}

/// Waits until the kernels before this one have finished and their stores show, and then admits the next.
inline void follow_earlier_kernels() {
#if SPRINTNN_HOPPER
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
  admit_next_kernel();
}

inline unsigned long long nanoseconds() {
  unsigned long long now = 0;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

inline void stamp_start(TaskStamp* stamp) {
  if (stamp == nullptr) return;
  stamp->start = nanoseconds();
  asm("mov.u32 %0, %%smid;" : "=r"(stamp->multiprocessor));
}

inline void stamp_end(TaskStamp* stamp) {
  if (stamp != nullptr) stamp->end = nanoseconds();
}

/// An mbarrier: completes a phase when its arrivals, and any bytes that it expects, are in.
struct Barrier {
  unsigned address;

  /// The `index`th of the barriers with which shared memory starts.
  static Barrier at(unsigned index) { return {shared_address(shared_memory()) + 8 * index}; }

  void initialise(int arrivals) const {
    asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(address), "r"(arrivals) : "memory");
  }

  void arrive() const {
    asm volatile("{.reg .b64 state; mbarrier.arrive.shared.b64 state, [%0];}" ::"r"(address) : "memory");
  }

  /// Also holds the phase open until the thread's `copy_async`s have landed.
  void arrive_after_copies() const {
    asm volatile("cp.async.mbarrier.arrive.shared.b64 [%0];" ::"r"(address) : "memory");
    arrive();
  }

  void arrive_expecting(unsigned bytes) const {
#if SPRINTNN_HOPPER
    asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(address), "r"(bytes) : "memory");
#endif
  }

#define SPRINTNN_AWAIT_PHASE(instruction)                                                        \
  spin_until([&] {                                                                               \
    unsigned done = 0;                                                                           \
    asm volatile("{.reg .pred p; " instruction ".shared.b64 p, [%1], %2; selp.u32 %0, 1, 0, p;}" \
                 : "=r"(done)                                                                    \
                 : "r"(address), "r"(parity)                                                     \
                 : "memory");                                                                    \
    return done != 0;                                                                            \
  })

  void await(unsigned parity) const {
#if SPRINTNN_HOPPER
    SPRINTNN_AWAIT_PHASE("mbarrier.try_wait.parity");
#else
    SPRINTNN_AWAIT_PHASE("mbarrier.test_wait.parity");
#endif
  }

  /// As `await`, and also makes visible the bytes that the cluster's other blocks `send`.
  void await_cluster(unsigned parity) const {
#if SPRINTNN_HOPPER
    SPRINTNN_AWAIT_PHASE("mbarrier.try_wait.parity.acquire.cluster");
#endif
  }

#undef SPRINTNN_AWAIT_PHASE
};

/// Stores into the shared memory of the cluster's block `rank`, and counts the bytes on its barrier.
inline void send(unsigned address, uint4 value, Barrier barrier, int rank) {
#if SPRINTNN_HOPPER
  asm volatile(
      "{.reg .b32 to, done;"
      "mapa.shared::cluster.u32 to, %0, %2;"
      "mapa.shared::cluster.u32 done, %1, %2;"
      "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.b32 [to], {%3, %4, %5, %6}, [done];}" ::
          "r"(address),
      "r"(barrier.address), "r"(rank), "r"(value.x), "r"(value.y), "r"(value.z), "r"(value.w)
      : "memory");
#endif
}

/// A barrier of every thread of a team of `Team` blocks.
template <int Team>
void sync_team() {
  if constexpr (Team > 1) {
    asm volatile("barrier.cluster.arrive.release; barrier.cluster.wait.acquire;" ::: "memory");
  } else {
    __syncthreads();
  }
}

}  // namespace sprintnn::cuda
