#pragma once

#include "backend/autograd_layer.hpp"
#include "backend/cuda/tangent/rule_kernels.hpp"

namespace sprintnn::cuda::tangents {

/// `AutogradLayer::run_second_order` on a GPU, in float32.
class SecondOrderPass {
 public:
  SecondOrderPass(const Gpu& gpu, const StepGraphs& network);

  void run(const LayerCall& call);

 private:
  const Gpu& gpu_;
  ResidualRule rule_;
  ParameterLayout layout_;
  RuleKernels<float> kernels_;
  Buffer parameters_{gpu_};
  Buffer moves_{gpu_};
  /// In the flat vector, for each value of a part of the gradient.
  Buffer places_{gpu_};
};

}  // namespace sprintnn::cuda::tangents
