// How a block's threads divide a convolution between them: the shapes with the least modelled time.
#pragma once

#include <string>

#include "backend/cuda/kernels/maps/arguments.hpp"
#include "sprintnn/device.hpp"

namespace sprintnn::cuda::maps {

constexpr int groups_in_tile(Precision precision) { return precision == Precision::bf16 ? 2 : 4; }

/// The work of one block at a time.
struct Load {
  Precision precision = Precision::fp32;
  int warps = 0;
  Index groups = 1;
  /// The blocks that share those groups' positions.
  Index shares = 1;
};

/// The type of a product of kernels/maps/convolution.cuh, for `terms` with this many sites in each phase of a
/// group.
std::string product_type(const std::string& terms, const Load& load, int channels, Index phases, Index sites);

/// The type that sums a patch of `rows` × `columns` tiles over `sites` sites.
std::string gradient_type(const std::string& layer, const Load& load, int rows, int columns, Index sites);

}  // namespace sprintnn::cuda::maps
