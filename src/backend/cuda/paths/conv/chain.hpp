// Fits a chain of kernels on maps into a block's shared memory. Pure host code.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "backend/cuda/paths/packed_weights.hpp"
#include "backend/cuda/paths/source_text.hpp"

namespace sprintnn::cuda::conv {

struct Chain {
  std::string source;  ///< It follows `describe_layers`.
  std::string kernel;
  Grid grid;
  int pictures = 0;  ///< That a block takes at once.
  /// The tensors in global memory, in the order of `ChainArguments::tensors`.
  std::vector<TensorId> stored = {};
};

/// Empty if not even one pack of pictures fits beside the weights.
std::optional<Chain> lay_out_chain(const Plan& plan, const Group& group, Precision precision,
                                   const GpuProperties& gpu);

}  // namespace sprintnn::cuda::conv
