// The ring of shared-memory slots through which operands reach a block. One warp fetches, as far ahead as
// the ring allows, and the others compute; both sides go through the same sequence of slots.
//
// What is fetched is a set of panels. A panel is the tiles that one row or column of a product sums over,
// which are contiguous in global memory. A slot holds a chunk: the same few terms of every panel.
#pragma once

#include "backend/cuda/kernels/sync.cuh"

namespace sprintnn::cuda {

/// A `RingPlace` that is known when the kernel is compiled.
template <class Config>
struct FixedRingPlace {
  // NOLINTBEGIN(readability-identifier-naming): the names are those of `RingPlace`.
  static constexpr int offset = Config::kRingOffset;
  static constexpr int slots = Config::kSlots;
  static constexpr int slot_bytes = Config::kSlotBytes;
  // NOLINTEND(readability-identifier-naming)
};

template <class Config, class Place = FixedRingPlace<Config>>
class Ring {
 public:
  static constexpr int kTileBytes = Config::Math::Operand::kBytes;

  Ring() = default;
  explicit Ring(const Place& place) : place_(place) {}

  /// Takes the first two barriers of shared memory for each slot.
  static void initialise(const Place& place = {}) {
    if (threadIdx.x < place.slots) {
      Barrier::at(threadIdx.x).initialise(kLanes);
      Barrier::at(place.slots + threadIdx.x).initialise(Config::kWarps * kLanes);
    }
  }

  /// How many tiles of each panel one slot takes. The depth is cut into as few even chunks as fit.
  static constexpr int chunk(int panels, int depth) {
    return ceil_div(depth, ceil_div(depth, Place::slot_bytes / kTileBytes / panels));
  }

  /// For the fetching warp. Lane i passes the start of panel i.
  void fetch(const char* panel, int panels, int depth, int chunk) {
#pragma unroll 1
    for (int done = 0; done < depth; done += chunk) {
      const int bytes = min(chunk, depth - done) * kTileBytes;
      fetch_slot({panel + static_cast<Index>(done) * kTileBytes, lane() * chunk * kTileBytes, bytes}, panels);
    }
  }

  /// The same for up to `Panels` panels of `Depth` tiles that start `Stride` tiles apart. Without bulk copies
  /// one warp must issue a copy for every 512 bytes, and constant sizes spare it all the other instructions.
  template <int Panels, int Depth, int Stride>
  __forceinline__ void fetch_evenly(const char* first, int panels) {
    constexpr int kChunk = chunk(Panels, Depth);
    if constexpr (SPRINTNN_HOPPER) return fetch(first + lane() * Stride * kTileBytes, panels, Depth, kChunk);
    first += 16 * lane();
#pragma unroll 1
    for (int done = 0; done < Depth; done += kChunk, first += kChunk * kTileBytes) {
      emptied().await(parity_ ^ 1U);
      const unsigned to = shared_address(slot()) + 16 * lane();
#pragma unroll
      for (int offset = 0; offset < kChunk * kTileBytes; offset += kWarpCopyBytes) {
        if (Depth % kChunk != 0 && offset == Depth % kChunk * kTileBytes && done + kChunk > Depth) break;
#pragma unroll
        for (int i = 0; i < Panels; ++i) {
          if (i < panels)
            copy_async(to + i * kChunk * kTileBytes + offset, first + i * Stride * kTileBytes + offset);
        }
      }
      filled().arrive_after_copies();
      advance();
    }
  }

  struct Copy {
    const char* source;
    int place;  ///< In the slot.
    int bytes;
  };

  /// For the fetching warp. Each of the first `copies` lanes passes one. `evict_first` asks that
  /// they displace nothing else from L2.
  void fetch_slot(const Copy& own, int copies, bool evict_first = false) {
    emptied().await(parity_ ^ 1U);
    // A bulk copy goes through another proxy, and could otherwise overtake the last reads of the slot.
    if constexpr (SPRINTNN_HOPPER) asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
    copy(own, copies, evict_first);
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
  static constexpr int kWarpCopyBytes = 16 * kLanes;

  [[nodiscard]] Barrier filled() const { return Barrier::at(slot_); }
  [[nodiscard]] Barrier emptied() const { return Barrier::at(place_.slots + slot_); }
  [[nodiscard]] char* slot() const { return shared_memory() + place_.offset + slot_ * place_.slot_bytes; }

  void advance() {
    if (++slot_ == place_.slots) {
      slot_ = 0;
      parity_ ^= 1U;
    }
  }

  void copy(const Copy& own, int copies, [[maybe_unused]] bool evict_first) const {
#if SPRINTNN_HOPPER
    // Every lane arrives, which also hands over whatever it has stored in shared memory itself.
    filled().arrive_expecting(lane() < copies ? own.bytes : 0);
    if (lane() >= copies) return;
#define SPRINTNN_BULK_COPY "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes"
    const unsigned to = shared_address(slot()) + own.place;
    if (evict_first) {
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
    constexpr int kAtOnce = 8;
    const auto of_lane = [&](int i) {
      const auto source = __shfl_sync(kAllLanes, reinterpret_cast<unsigned long long>(own.source), i);
      // NOLINTNEXTLINE(performance-no-int-to-ptr): a shuffle takes only numbers.
      return Copy{reinterpret_cast<const char*>(source), __shfl_sync(kAllLanes, own.place, i),
                  __shfl_sync(kAllLanes, own.bytes, i)};
    };
    Copy next = of_lane(0);
#pragma unroll 1
    for (int i = 0; i < copies; ++i) {
      const char* from = next.source + 16 * lane();
      unsigned to = shared_address(slot()) + next.place + 16 * lane();
      int bytes = next.bytes - 16 * lane();
      next = of_lane((i + 1) % kLanes);
#pragma unroll 1
      for (; bytes > 0; bytes -= kAtOnce * kWarpCopyBytes) {
#pragma unroll
        for (int offset = 0; offset < kAtOnce * kWarpCopyBytes; offset += kWarpCopyBytes) {
          if (offset < bytes) copy_async(to + offset, from + offset);
        }
        from += kAtOnce * kWarpCopyBytes;
        to += kAtOnce * kWarpCopyBytes;
      }
    }
    filled().arrive_after_copies();
#endif
  }

  Place place_;
  unsigned slot_ = 0;
  unsigned parity_ = 0;
};

}  // namespace sprintnn::cuda
