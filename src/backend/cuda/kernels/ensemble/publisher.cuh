// Copies a block's tensors from shared memory to where the owners of the weights fetch them.
//
// All blocks end a layer at about the same time, so ordinary stores would saturate the cache in bursts, and
// hold up the loads behind them. Hopper's bulk copies run beside the next layer instead.
#pragma once

#include "backend/cuda/kernels/ensemble/arguments.hpp"
#include "backend/cuda/kernels/sync.cuh"

namespace sprintnn::cuda::ensemble {

template <class Config>
class Publisher {
  static constexpr int kTileBytes = Config::Math::Operand::kBytes;
  static constexpr int kStretch = kStretchBytes / kTileBytes;

 public:
  /// In shared memory, a column's tiles follow each other for as long as they do when published.
  static constexpr int kRun = Config::kRowTiles < kStretch ? Config::kRowTiles : kStretch;
  static constexpr int kRunBytes = kRun * kTileBytes;

  /// Of a tile, in a tensor of `columns` tiles.
  static int place(unsigned row, int column, int columns) {
    return static_cast<int>(row / kRun * columns + column) * kRunBytes +
           static_cast<int>(row % kRun) * kTileBytes;
  }

  /// `published` is the member's.
  __forceinline__ Publisher(char* published, unsigned block, int warp)
      : published_(published + block * Config::kRowTiles / kStretch * kStretchPitch +
                   block * Config::kRowTiles % kStretch * kTileBytes),
        copies_(warp == kPatchWarps - 1) {}

  /// A barrier of the computing warps, after which they may overwrite any tensor but this one.
  __forceinline__ void publish(int offset, int columns, int strip) const {
    const int runs = Config::kRowTiles / kRun * columns;
    const char* const from = shared_memory() + offset;
    const auto to = [&](int run) {
      return published_ + (run / columns * kStretchPitch + (strip + run % columns) * kStretchBytes);
    };
    if constexpr (Config::kCopiesInBulk) {
      asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
      if (copies_) asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory");
      sync_warps(kPatchWarps);
      if (!copies_) return;
#pragma unroll 1
      for (int run = lane(); run < runs; run += kLanes) {
        asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2;" ::"l"(to(run)),
                     "r"(shared_address(from + run * kRunBytes)), "n"(kRunBytes)
                     : "memory");
      }
      asm volatile("cp.async.bulk.commit_group;" ::: "memory");
    } else {
      constexpr int kPieces = kRunBytes / sizeof(uint4);
      sync_warps(kPatchWarps);
#pragma unroll 4
      for (int i = static_cast<int>(threadIdx.x); i < runs * kPieces; i += kPatchWarps * kLanes)
        reinterpret_cast<uint4*>(to(i / kPieces))[i % kPieces] = reinterpret_cast<const uint4*>(from)[i];
    }
  }

  /// Adds one to the counter once all that was published has arrived.
  __forceinline__ void signal(unsigned* counter) const {
    if constexpr (Config::kCopiesInBulk) {
      if (copies_) asm volatile("cp.async.bulk.wait_group 0; fence.proxy.async.global;" ::: "memory");
      __syncwarp();
    } else {
      sync_warps(kPatchWarps);
    }
    if (copies_ && lane() == 0) signal_counter(counter);
  }

 private:
  static constexpr int kStretchPitch = Config::kStrips * kStretchBytes;

  char* published_;
  bool copies_;
};

}  // namespace sprintnn::cuda::ensemble
