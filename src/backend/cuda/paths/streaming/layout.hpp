// Fits a chain of dense layers to the streaming kernel. Pure host code.
#pragma once

#include <optional>
#include <vector>

#include "backend/cuda/paths/packed_weights.hpp"
#include "step/dense_chain.hpp"

namespace sprintnn::cuda::streaming {

/// kernels/streaming/streaming.cuh explains the members.
struct LayerPlaces {
  int pass = 0;
  bool swapped = false;
  int weights = 0;
  int biases = 0;
  int slopes = 0;
  int input = 0;
  int delta = 0;
};

/// A thread's registers for a tile of sums.
constexpr int kSumRegisters = 8;
/// What the driver keeps of shared memory for each block.
constexpr int kReservedBytes = 1024;

struct Layout {
  Precision precision = Precision::bf16;
  PackedLayout weights;
  int warpgroups = 1;  ///< In a block.
  int blocks = 1;      ///< On each multiprocessor.
  int passes = 0;      ///< None for a prediction.
  int ones = 0;
  /// If the weights pass through a queue: its place, its list of tiles, and the slot at which each pass
  /// starts.
  int queue_offset = 0;
  std::vector<unsigned short> queue = {};
  std::vector<int> queue_starts = {0};
  int stage_bytes = 0;
  int shared_bytes = 0;
  std::vector<LayerPlaces> layers = {};

  /// The rows that a block takes at once.
  [[nodiscard]] int rows() const;
};

/// Empty unless the graph's chain fits the GPU's registers and shared memory.
std::optional<Layout> lay_out(const KernelGraph& graph, const DenseChain& chain, Precision precision,
                              const GpuProperties& gpu);

}  // namespace sprintnn::cuda::streaming
