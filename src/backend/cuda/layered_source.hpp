// Which instantiation of kernels/layered.cuh each of a graph's kernels needs. Pure host code.
#pragma once

#include <string>
#include <vector>

#include "backend/cuda/compiler.hpp"
#include "graph/kernel_graph.hpp"

namespace sprintnn::cuda {

struct LayeredSource {
  /// By tensor: whether a product reads it, so that it is stored in the product's precision.
  std::vector<bool> is_operand;
  /// By kernel.
  std::vector<std::string> routines;
  std::string mark_biases;
  std::string copy_weights;

  LayeredSource(const KernelGraph& graph, Precision precision);

  [[nodiscard]] Source source() const;
};

}  // namespace sprintnn::cuda
