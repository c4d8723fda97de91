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

struct Layout {
  Precision precision = Precision::bf16;
  PackedLayout weights;
  int warpgroups = 1;  ///< In a block.
  int blocks = 1;      ///< On each multiprocessor.
  int passes = 0;      ///< None for a prediction.
  int ones = 0;
  int stage_bytes = 0;
  int shared_bytes = 0;
  std::vector<LayerPlaces> layers = {};

  /// The rows that a block takes at once.
  [[nodiscard]] int rows() const;
};

/// Empty unless the GPU is a Hopper, and the graph's chain fits its registers and shared memory.
std::optional<Layout> lay_out(const KernelGraph& graph, const DenseChain& chain, Precision precision,
                              const GpuProperties& gpu);

}  // namespace sprintnn::cuda::streaming
