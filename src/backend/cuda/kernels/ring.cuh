// The ring of shared-memory slots through which operands reach a block. One warp fetches, as far ahead as
// the ring allows, and the others compute; both sides go through the same sequence of slots.
//
// What is fetched is a set of panels. A panel is the tiles that one row or column of a product sums over,
// which are contiguous in global memory. A slot holds a chunk: the same few terms of every panel.
#pragma once

#include "backend/cuda/kernels/sync.cuh"

namespace sprintnn::cuda {

template <class Config>
class Ring {
 public:
  static constexpr int kTileBytes = Config::Math::Operand::kBytes;
  static constexpr int kBarriers = 2 * Config::kSlots;

  static void initialise() {
    if (threadIdx.x < Config::kSlots) {
      Barrier::at(threadIdx.x).initialise(kLanes);
      Barrier::at(Config::kSlots + threadIdx.x).initialise(Config::kWarps * kLanes);
    }
  }

  /// How many tiles of each panel one slot takes. The depth is cut into as few even chunks as fit.
  static constexpr int chunk(int panels, int depth) {
    return ceil_div(depth, ceil_div(depth, Config::kSlotBytes / kTileBytes / panels));
  }

  /// For the fetching warp. Lane i passes the start of panel i.
  void fetch(const char* panel, int panels, int depth, int chunk) {
#pragma unroll 1
    for (int done = 0; done < depth; done += chunk) {
      const int bytes = min(chunk, depth - done) * kTileBytes;
      fetch_slot({panel + static_cast<Index>(done) * kTileBytes, lane() * chunk * kTileBytes, bytes}, panels);
    }
  }

  struct Copy {
    const char* source;
    int place;  ///< In the slot.
    int bytes;
  };

  /// For the fetching warp. Each of the first `copies` lanes passes one. `EvictFirst` asks that
  /// they displace nothing else from L2.
  template <bool EvictFirst = false>
  void fetch_slot(const Copy& own, int copies) {
    emptied().await(parity_ ^ 1U);
    // A bulk copy goes through another proxy, and could otherwise overtake the last reads of the slot.
    if constexpr (SPRINTNN_HOPPER) asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
    copy<EvictFirst>(own, copies);
    advance();
  }

  /// The fetching warp calls this to send an empty slot, which tells the others to go ahead.
  void pass() { fetch_slot({}, 0); }

  void await() const { filled().await(parity_); }

  /// Every computing warp must acquire and release every slot, or skip it.
  [[nodiscard]] const char* acquire() const {
    await();
    return slot();
  }

  void release() {
    emptied().arrive();
    advance();
  }

  void skip(int slots) {
#pragma unroll 1
    for (int i = 0; i < slots; ++i) {
      await();
      release();
    }
  }

 private:
  [[nodiscard]] Barrier filled() const { return Barrier::at(slot_); }
  [[nodiscard]] Barrier emptied() const { return Barrier::at(Config::kSlots + slot_); }
  [[nodiscard]] char* slot() const {
    return shared_memory() + Config::kRingOffset + slot_ * Config::kSlotBytes;
  }

  void advance() {
    if (++slot_ == Config::kSlots) {
      slot_ = 0;
      parity_ ^= 1U;
    }
  }

  template <bool EvictFirst>
  void copy(const Copy& own, int copies) const {
#if SPRINTNN_HOPPER
    // Every lane arrives, which also hands over whatever it has stored in shared memory itself.
    filled().arrive_expecting(lane() < copies ? own.bytes : 0);
    if (lane() >= copies) return;
#define SPRINTNN_BULK_COPY "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes"
    const unsigned to = shared_address(slot()) + own.place;
    if constexpr (EvictFirst) {
      asm volatile(SPRINTNN_BULK_COPY ".L2::cache_hint [%0], [%1], %2, [%3], %4;" ::"r"(to), "l"(own.source),
                   "r"(own.bytes), "r"(filled().address), "l"(evict_first_policy())
                   : "memory");
    } else {
      asm volatile(SPRINTNN_BULK_COPY " [%0], [%1], %2, [%3];" ::"r"(to), "l"(own.source), "r"(own.bytes),
                   "r"(filled().address)
                   : "memory");
    }
#undef SPRINTNN_BULK_COPY
#else
    // This kind of arrival does not release the warp's ordinary stores.
    __threadfence_block();
#pragma unroll 1
    for (int i = 0; i < copies; ++i) {
      const unsigned long long from =
          __shfl_sync(kAllLanes, reinterpret_cast<unsigned long long>(own.source), i);
      const unsigned to = shared_address(slot()) + __shfl_sync(kAllLanes, own.place, i);
      const int bytes = __shfl_sync(kAllLanes, own.bytes, i);
#pragma unroll 1
      for (int offset = 16 * lane(); offset < bytes; offset += 16 * kLanes) {
        copy_async(to + offset, reinterpret_cast<const char*>(from) + offset);
      }
    }
    asm volatile("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];" ::"r"(filled().address) : "memory");
#endif
  }

  unsigned slot_ = 0;
  unsigned parity_ = 0;
};

}  // namespace sprintnn::cuda
