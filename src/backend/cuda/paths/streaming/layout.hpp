// Fits a network to the streaming kernel. Pure host code.
#pragma once

#include <optional>
#include <vector>

#include "backend/cuda/paths/packed_weights.hpp"
#include "plan/plan.hpp"
#include "step/lower.hpp"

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
  int warpgroups = 1;  ///< In a block.
  int blocks = 1;      ///< On each multiprocessor.
  int passes = 0;      ///< None for a prediction.
  int ones = 0;
  int stage_bytes = 0;
  int shared_bytes = 0;
  std::vector<LayerPlaces> layers = {};

  [[nodiscard]] PackedLayout weights(const Network& network) const {
    return {network, precision == Precision::fp32 && passes > 0};
  }
  /// That a block takes at once.
  [[nodiscard]] int rows() const;
};

/// Empty unless the GPU is a Hopper and the network is a plain chain that fits its registers and shared
/// memory.
std::optional<Layout> lay_out(const Network& network, bool training, Precision precision,
                              const GpuProperties& gpu);

/// A fused plan with a task for each block. A training batch must exceed one block's rows.
Plan plan_for(const Layout& layout, const Network& network, const std::optional<Training>& training,
              Index batch, const GpuProperties& gpu);

}  // namespace sprintnn::cuda::streaming
