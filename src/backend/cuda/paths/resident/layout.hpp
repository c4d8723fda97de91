// Fits a fused plan to the resident kernel: gives every tensor its place in shared memory and in the
// published panels. Pure host code.
#pragma once

#include <vector>

#include "backend/cuda/paths/packed_weights.hpp"

namespace sprintnn::cuda::resident {

/// Computing warps in a block; one more fetches. A thirteenth warp would cut each thread's registers from 168
/// to 128, which float32 products outgrow.
constexpr int kComputeWarps = 11;
constexpr int kThreads = (kComputeWarps + 1) * kLanes;

/// kernels/resident/row_team.cuh explains the members.
struct TensorLayout {
  int operands = -1;
  int fragments = -1;
  int bits = -1;
  bool for_tables = false;
  bool whole = false;
  int barrier = -1;
  int panel = -1;
  int odd_shift = 0;
  KernelId awaited_by = -1;  ///< The first kernel to read tiles that other warps have written.
};

struct Layout {
  Precision precision = Precision::fp32;
  PackedLayout weights;
  std::vector<TensorLayout> tensors = {};
  int panels = 0;
  int exchanges = 0;
  int input_delta_tiles = 0;  ///< In a tile of rows; 0 unless embeddings are trained.
  int scratch_offset = 0;
  int patch_tiles = 0;    ///< Of the largest patch.
  int state_offset = -1;  ///< Negative if the optimiser's state stays in global memory.
  int ring_offset = 0;
  int slots = 0;
  int slot_bytes = 0;

  [[nodiscard]] int shared_bytes() const { return ring_offset + slots * slot_bytes; }
};

Machine machine_for(const GpuProperties& gpu, Precision precision);

/// Whether the tensors of a tile of rows, divided among a team, leave a block room for its ring.
bool fits(const KernelGraph& graph, int team, Precision precision, int shared_bytes);

/// The plan's graph `fits`.
Layout lay_out(const Plan& plan, Precision precision, int shared_bytes);

}  // namespace sprintnn::cuda::resident
