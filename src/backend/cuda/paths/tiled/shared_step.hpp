// The plan by which the tiled path trains on one rank's share of every batch. Pure host code.
#pragma once

#include "plan/plan.hpp"

namespace sprintnn::cuda {

/// In place of a layer, for the sum that puts the shares' gradients by the embeddings' rows one below
/// another. Every rank holds the tables whole, and so needs all of them.
constexpr int kEmbeddingDeltas = -1;

/// Its kernels are launched in order, with each layer's gradient and the start of its sum as early as they
/// can be. The host stays ahead of the GPU in any step that is long enough to be worth sharing.
Plan plan_shared_step(KernelGraph graph, Machine machine, int ranks);

/// Whether `GradientSums` runs it, and no tile routine.
bool is_sum_over_ranks(const Kernel& kernel);

}  // namespace sprintnn::cuda
