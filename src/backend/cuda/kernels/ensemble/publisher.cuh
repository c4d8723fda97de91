// Sends a block's tensors to where the owners of the weights fetch them.
//
// All blocks end a layer at about the same time. In float32 their stores would then saturate the cache and
// hold up the loads behind them, so on Hopper bulk copies from shared memory run beside the next layer
// instead. In bf16 a layer is too short to hide those, and each tile is stored as it is made.
#pragma once

#include "backend/cuda/kernels/ensemble/member.cuh"
#include "backend/cuda/kernels/fragment.cuh"

namespace sprintnn::cuda::ensemble {

template <class Config>
class Publisher {
  static constexpr int kTileBytes = Config::Math::Operand::kBytes;
  static constexpr int kChunk = kChunkBytes / kTileBytes;

 public:
  /// In shared memory, a column's tiles follow each other for as long as they do when published.
  static constexpr int kRun = Config::kRowTiles < kChunk ? Config::kRowTiles : kChunk;
  static constexpr int kRunBytes = kRun * kTileBytes;

  /// Where a tile lies in shared memory, within a tensor that is `columns` tiles wide.
  static int place(unsigned row, int column, int columns) {
    return static_cast<int>(row / kRun * columns + column) * kRunBytes +
           static_cast<int>(row % kRun) * kTileBytes;
  }

  /// Where a tile lies among a member's `panels` published panels.
  static int published_place(unsigned row, int panel, int panels) {
    return static_cast<int>((row / kChunk * panels + panel) * kChunkBytes + row % kChunk * kTileBytes);
  }

  /// `published` is where this member's blocks leave their tensors for each other.
  __forceinline__ Publisher(char* published, int panels, unsigned block)
      : panels_(panels),
        published_(published + published_place(block * Config::kRowTiles, 0)),
        leads_(threadIdx.x == (kPatchWarps - 1) * kLanes) {}

  /// Must be called for each tile that is put in shared memory.
  __forceinline__ void add_tile(const Fragment& values, int row, int panel) const {
    __builtin_assume(unsigned(row) < Config::kRowTiles);
    if constexpr (!kInBulk)
      Config::Math::store(values, published_ + published_place(row, panel),
                          [](auto* to, auto value) { *to = value; });
  }

  /// A barrier of the computing warps, after which they may overwrite any tensor but this one. With no
  /// columns, nothing is published.
  __forceinline__ void end_tensor(int offset, int columns, int panel) const {
    if constexpr (kInBulk) {
      asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
      if (leads_) asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory");
    }
    sync_warps(kPatchWarps);
    if constexpr (kInBulk) {
      if (!leads_) return;
      // Whole chunks lie side by side there too.
      const int together = kRun == kChunk ? columns : 1;
#pragma unroll 1
      for (int run = 0; run < Config::kRowTiles / kRun * columns; run += together) {
        char* const to = published_ + published_place(run / columns * kRun, panel + run % columns);
        asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2;" ::"l"(to),
                     "r"(shared_address(shared_memory() + offset + run * kRunBytes)),
                     "r"(together * kRunBytes)
                     : "memory");
      }
      asm volatile("cp.async.bulk.commit_group;" ::: "memory");
    }
  }

  /// Adds one to the counter once the tensors that have ended have arrived.
  __forceinline__ void signal(unsigned* counter) const {
    if (!leads_) return;
    if constexpr (kInBulk) asm volatile("cp.async.bulk.wait_group 0; fence.proxy.async.global;" ::: "memory");
    signal_counter(counter);
  }

 private:
  static constexpr bool kInBulk = SPRINTNN_HOPPER && kTileBytes == Fragment::kBytes;

  /// A block's first tile and a tile within the block may be placed apart, and added.
  [[nodiscard]] int published_place(unsigned row, int panel) const {
    return published_place(row, panel, panels_);
  }

  int panels_;
  char* published_;
  bool leads_;
};

}  // namespace sprintnn::cuda::ensemble
