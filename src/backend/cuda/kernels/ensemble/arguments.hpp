// What the host passes to the ensemble kernel. Compiled on both sides.
#pragma once

#include "backend/cuda/kernels/arguments.hpp"
#include "backend/cuda/kernels/warp_cover.hpp"

namespace sprintnn::cuda::ensemble {

constexpr int kThreads = (kPatchWarps + 1) * kLanes;
constexpr int kMostDepth = 16;

/// Shared memory starts with the ring's barriers, the block's member, a tile of ones, and its patches.
constexpr int kMemberOffset = 256;
constexpr int kOnesOffset = 1024;
constexpr int kPatchOffset = 1536;

/// A warp updates one tile of a patch, or 2 × 2. A quarter is the weights and moments of a tile for every
/// warp.
constexpr int kTileStateBytes = 3 * kTileArea * sizeof(float);
constexpr int kQuarterBytes = kPatchWarps * kTileStateBytes;

/// A panel is a tile of a tensor's columns, for the whole batch. Panels are published a chunk at a time, so
/// that neighbouring ones reach a slot of the ring in one copy.
constexpr int kChunkBytes = 2048;
constexpr int kMostPatchPanels = kQuarterBytes / kChunkBytes;

/// Its layer's packed tiles go term after term, so that a slot takes one copy. The biases end where the
/// forward tiles start.
struct Patch : WeightPatch {
  int side;  ///< Of each warp's square of tiles.
  int warps_across;
  int warps;
  int first_quarter;  ///< Among the block's.
  int quarters;
};

/// How many of a member's blocks have finished each phase, over all steps.
struct PhaseCounters {
  alignas(128) unsigned rows;
  alignas(128) unsigned patches;
};

struct Member {
  Job job;
  /// What `job.list` holds: the positions of `order` from `first_position` on.
  RowOrder order;
  Index first_position;
  DeviceState state;
  char* packed_weights;
  PhaseCounters* counters;
  double* losses;             ///< One for each computing warp.
  float dropout[kMostDepth];  // NOLINT(modernize-avoid-c-arrays): device code has no std::array.
};
static_assert(kMemberOffset + sizeof(Member) <= kOnesOffset);

struct Arguments {
  const Member* members;
  int blocks;  ///< For each member.
  // The rest is for training.
  const Patch* patches;
  const int* first_patches;  ///< For each block of a member, and one more.
  char* published;           ///< For each member, `Config::kChunks` chunks of `Config::kPanels` panels.
  char* spilled;             ///< For each block, the `spilled_quarters` that its shared memory cannot hold.
  int spilled_quarters;
};

}  // namespace sprintnn::cuda::ensemble
