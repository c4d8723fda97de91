// What the host passes to the ensemble kernel. Compiled on both sides.
#pragma once

#include "backend/cuda/kernels/arguments.hpp"
#include "backend/cuda/kernels/ensemble/instruction.hpp"

namespace sprintnn::cuda::ensemble {

constexpr int kThreads = (kPatchWarps + 1) * kLanes;
constexpr int kListThreads = 256;

/// Shared memory starts with the ring's barriers, the block's member, a tile of ones, and the member's
/// instructions.
constexpr int kMemberOffset = 256;
constexpr int kOnesOffset = 1024;
constexpr int kInstructionOffset = 1536;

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
  int backward_columns;  ///< The tiles of inputs that the backward product gives, which are the first.
  int side;              ///< Of each warp's square of tiles.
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

/// What one block does once the rows are done.
struct BlockUpdates {
  int first_patch;
  int patches;
  /// Windows of sorted uses, counted table after table.
  int first_window;
  int windows;
};

struct GatheredInputs {
  int offset;
  int columns;
  int panel;
};

/// The sizes of a member's step, and its offsets in shared memory.
struct MemberPlan {
  GatheredInputs inputs;
  int embedded_inputs;
  int outputs;
  int input_delta_tiles;  ///< In a tile of rows.
  int instruction_count;
  int loss_instruction;
  int blocks;
  int patch_offset;
  int tensor_offset;
  RingPlace ring;
  int state_offset;
  int kept_quarters;
  int spilled_quarters;
};

/// Its `layer` has no outputs if the member has none.
struct PeriodicLayer {
  PeriodicColumns columns;
  LayerLayout layer;
  int inputs;  ///< Of the network.
  int delta_panel;
};

struct Member {
  Job job;
  /// What `job.list` holds: the positions of `order` from `first_position` on.
  RowOrder order;
  Index first_position;
  MemberPlan plan;
  PeriodicLayer periodic;
  const Instruction* instructions;
  const Patch* patches;
  const BlockUpdates* updates;
  DeviceState state;
  float* kept_weights;  ///< Those of the best epoch, which only the host reads.
  char* packed_weights;
  char* input_deltas;  ///< As fragments, for the embeddings.
  PhaseCounters* counters;
  double* losses;  ///< One for each computing warp.
};
static_assert(kMemberOffset + sizeof(Member) <= kOnesOffset);

struct Arguments {
  const Member* members;
  int blocks;  ///< For each member, which may not need them all.
  // The rest is for training.
  int row_blocks;
  int chunks;
  int panels;
  /// For each member, `chunks` chunks of `panels` panels. What lies past the blocks' rows stays zero.
  char* published;
  char* spilled;  ///< For each block, the `spilled_quarters` that its shared memory cannot hold.
  int spilled_quarters;
  /// Whether what is read only once in a step should be marked to leave L2 first.
  bool outgrows_cache;
};

}  // namespace sprintnn::cuda::ensemble
