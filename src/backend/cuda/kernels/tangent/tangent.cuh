// The tangent pass as one kernel: the residuals of some rows, and their gradient or their Jacobian. Global
// memory sees only the rows and the results.
#pragma once

#include "backend/cuda/kernels/tangent/dense.cuh"
#include "backend/cuda/kernels/tangent/steps.cuh"

namespace sprintnn::cuda::tangents {

template <class Rule>
__global__ void __launch_bounds__(kThreads, Rule::kBlocks)
    run_rule(const __grid_constant__ Arguments<typename Rule::Real> arguments) {
  follow_earlier_kernels();
  if constexpr (Rule::kParametersOnChip) {
    for_each_index<Rule::kParameters * sizeof(typename Rule::Real) / sizeof(uint4)>([&](int i) {
      copy_async(shared_address(shared_memory()) + i * sizeof(uint4),
                 reinterpret_cast<const char*>(arguments.parameters) + i * sizeof(uint4));
    });
    asm volatile("cp.async.wait_all;" ::: "memory");
    __syncthreads();
  }
  // The backward pass overwrites the values, so the forward one is repeated for each residual's Jacobian.
  const int passes = Rule::kJacobian && arguments.jacobian != nullptr ? Rule::kResiduals : 1;
#pragma unroll 1
  for (Index first = Index{blockIdx.x} * Rule::kPoints; first < arguments.count;
       first += Index{gridDim.x} * Rule::kPoints) {
#pragma unroll 1
    for (int pass = 0; pass < passes; ++pass) {
      const Tile<Rule> tile{arguments, first,
                            static_cast<int>(min(arguments.count - first, Index{Rule::kPoints})), pass};
      Rule::forward(tile);
      if (tile.goes_back()) Rule::backward(tile);
    }
  }
}

}  // namespace sprintnn::cuda::tangents
