// Fits a plan to the resident kernel: gives every tensor its place in shared memory and in the published
// strips. Pure host code.
#pragma once

#include <optional>
#include <vector>

#include "backend/cuda/gpu.hpp"
#include "backend/cuda/kernels/arguments.hpp"
#include "graph/network.hpp"
#include "plan/plan.hpp"

namespace sprintnn::cuda {

/// Computing warps in a block; one more fetches. A thirteenth warp would cut each thread's registers from 168
/// to 128, which float32 products outgrow.
constexpr int kComputeWarps = 11;
constexpr int kResidentThreads = (kComputeWarps + 1) * kLanes;

/// kernels/carrier.cuh explains the members.
struct TensorLayout {
  bool operand = false;
  bool whole = false;
  int offset = -1;
  int barrier = -1;
  int strip = -1;
  int odd_shift = 0;
};

struct ResidentLayout {
  Precision precision = Precision::fp32;
  int team = 1;
  std::vector<TensorLayout> tensors;
  std::vector<LayerLayout> layers;
  Index packed_tiles = 0;
  int strips = kOnesStrip + 1;
  int exchanges = 0;
  int state_offset = -1;  ///< Negative if the optimiser's state stays in global memory.
  int ring_offset = 0;
  int slots = 0;
  int slot_bytes = 0;

  [[nodiscard]] int tile_bytes() const { return kTileArea * (precision == Precision::bf16 ? 2 : 4); }
  [[nodiscard]] int shared_bytes() const { return ring_offset + slots * slot_bytes; }
};

Machine resident_machine(const GpuProperties& gpu);

/// Empty if a tile of rows does not fit in a block's shared memory.
std::optional<ResidentLayout> lay_out(const Plan& plan, const Network& network, Precision precision,
                                      int shared_bytes);

}  // namespace sprintnn::cuda
