// Deals a member's updates, of weights and of embeddings, to its blocks. Pure host code.
#pragma once

#include <span>
#include <vector>

#include "backend/cuda/kernels/ensemble/arguments.hpp"

namespace sprintnn::cuda::ensemble {

struct Updates {
  /// Block after block.
  std::vector<Patch> patches;
  std::vector<BlockUpdates> blocks;
  int most_patches = 0;   ///< Of one block.
  int most_quarters = 0;  ///< Of one block.
  /// The most that one block has to do, in the time of a full patch.
  double longest = 0;
};

/// `layers` are those of `RowPass`, and `windows` counts those of sorted uses in all the embeddings. It takes
/// at least `row_blocks` blocks.
Updates deal_updates(std::span<const Patch> layers, int windows, int row_blocks, int most_blocks);

}  // namespace sprintnn::cuda::ensemble
