// Which instantiation of kernels/library/library.cuh each of a plan's kernels needs. Pure host code.
#pragma once

#include <string>
#include <vector>

#include "backend/cuda/runtime/compiler.hpp"
#include "plan/plan.hpp"

namespace sprintnn::cuda::library {

/// Whether cuBLASLt's own epilogue finishes the layer.
bool finishes_in_product(const Plan& plan, const op::Dense& dense);

struct Routines {
  /// By tensor: whether a product reads it, so that it is stored in the product's precision.
  std::vector<bool> is_operand;
  /// By kernel; empty where there is nothing to do besides a product.
  std::vector<std::string> names;
  /// By layer. They also load the weights.
  std::vector<std::string> updates;
  std::string mark_biases;

  Routines(const Plan& plan, Precision precision);

  [[nodiscard]] Source source() const;
};

}  // namespace sprintnn::cuda::library
