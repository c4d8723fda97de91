// The streaming kernel, for narrow networks at large batches. The weights stay in shared memory, rows stream
// past, and each block sums its part of the gradient in registers. Global memory sees only the rows and the
// parts.
//
// `Config` is generated. For each layer it has a struct `Layer<L>` with the Activation, and the constants
// kInputs, kOutputs, kDropout, kRelu, kFirstTile and kFirstBackwardTile (of the packed weights), kPass,
// kSwapped (the gradient is summed transposed), and places in shared memory: kWeights, kBiases, kSlopes,
// kInput and kDelta. kEmbedded counts the inputs that embeddings fill, and kReturned those whose gradient is
// needed. Unless kHasLoss, the targets are the gradient by the outputs. kQueued says whether the weights pass
// through a `WeightQueue`, and kInPairs whether the inputs and their gradient are `ColumnPairs`.
#pragma once

#include "backend/cuda/kernels/streaming/bf16_stream.cuh"
#include "backend/cuda/kernels/streaming/fp32_stream.cuh"

namespace sprintnn::cuda::streaming {

template <class Block, class Config>
__global__ void __launch_bounds__(Config::kWarpgroups* kWarpgroupWarps* kLanes, Config::kBlocks)
    stream_rows(const __grid_constant__ Arguments arguments) {
  Block block(arguments);
  follow_earlier_kernels();
  TaskStamp* const stamp =
      threadIdx.x == 0 && arguments.job.stamps != nullptr ? arguments.job.stamps + blockIdx.x : nullptr;
  stamp_start(stamp);
  block.run();
  stamp_end(stamp);
}

}  // namespace sprintnn::cuda::streaming
