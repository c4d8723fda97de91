// Brings weights that outgrow shared memory through a few slots of it, in the order of their use. The host
// lists the packed tiles of each slot, and pads each product to whole slots.
#pragma once

#include "backend/cuda/kernels/streaming/bf16_layer.cuh"

namespace sprintnn::cuda::streaming {

/// All the block's warps go through it together. The list from slot `First` to `End` repeats in every turn.
template <class Config, int First, int End>
class WeightQueue {
 public:
  __forceinline__ WeightQueue(const Arguments& arguments, int warp) : arguments_(arguments), warp_(warp) {
    list_next();
#pragma unroll
    for (int slot = 0; slot + 1 < kQueueSlots; ++slot) start_copy(slot);
  }

  /// Tile `index` of a product. Each must be asked for once, in order.
  __forceinline__ uint4 tile(int index) {
    if (index % kQueueTiles == 0) advance();
    return reinterpret_cast<const uint4*>(shared_memory() + place(slot_))[index % kQueueTiles * kLanes];
  }

  static void drain() { asm volatile("cp.async.wait_all;" ::: "memory"); }

 private:
  static constexpr int kTileBytes = Bf16::Operand::kBytes;
  static_assert(kQueueTiles == 2 * Config::kWarpgroups * kWarpgroupWarps);

  static int place(int slot) { return Config::kQueueOffset + slot * kQueueTiles * kTileBytes + 16 * lane(); }

  /// The barrier shows every warp's copies, and that all have left the slot which is filled next.
  __forceinline__ void advance() {
    asm volatile("cp.async.wait_group %0;" ::"n"(kQueueSlots - 2) : "memory");
    __syncthreads();
    start_copy(slot_);
    slot_ = slot_ + 1 == kQueueSlots ? 0 : slot_ + 1;
  }

  /// Each warp copies two tiles.
  __forceinline__ void start_copy(int slot) {
    const unsigned to = shared_address(shared_memory()) + place(slot) + 2 * warp_ * kTileBytes;
    const char* const from = arguments_.packed_weights + 16 * lane();
    copy_async(to, from + (listed_ & 0xffffU) * kTileBytes);
    copy_async(to + kTileBytes, from + (listed_ >> 16U) * kTileBytes);
    asm volatile("cp.async.commit_group;" ::: "memory");
    list_next();
  }

  __forceinline__ void list_next() {
    listed_ = __ldg(reinterpret_cast<const unsigned*>(arguments_.queue + next_ * kQueueTiles) + warp_);
    next_ = next_ + 1 == End ? First : next_ + 1;
  }

  const Arguments& arguments_;
  int warp_;
  int slot_ = kQueueSlots - 1;
  int next_ = First;
  unsigned listed_ = 0;
};

struct NoQueue {
  NoQueue(const Arguments& /*arguments*/, int /*warp*/) {}
  static void drain() {}
};

template <class Config, int Pass>
struct QueueOf {
  using Type = NoQueue;
};

template <class Config, int Pass>
  requires Config::kQueued
struct QueueOf<Config, Pass> {
  using Type = WeightQueue<Config, Config::kQueueStarts[Pass], Config::kQueueStarts[Pass + 1]>;
};

}  // namespace sprintnn::cuda::streaming
