// How a block's threads divide a convolution between them: the shapes with the least modelled time.
#pragma once

#include <limits>
#include <string>

#include "backend/cuda/kernels/conv/arguments.hpp"
#include "sprintnn/device.hpp"

namespace sprintnn::cuda::conv {

constexpr int packs_in_tile(Precision precision) { return lines_in_tile(precision == Precision::bf16); }

/// The work of one block at a time.
struct Load {
  Precision precision = Precision::fp32;
  int warps = 0;
  Index packs = 1;
  /// The blocks that share those packs' positions.
  Index shares = 1;
  bool has_wgmma = false;
};

/// Keeps the type with the least modelled time.
class Quickest {
 public:
  void consider(Index time, std::string type) {
    if (time >= best_) return;
    best_ = time;
    type_ = std::move(type);
  }
  [[nodiscard]] const std::string& type() const { return type_; }

 private:
  Index best_ = std::numeric_limits<Index>::max();
  std::string type_;
};

/// The type of a product of kernels/conv/convolution.cuh, for `terms` with this many sites in each phase of a
/// pack.
std::string product_type(const std::string& terms, const Load& load, int channels, Index phases, Index sites);

/// The type that sums a patch of `rows` × `columns` tiles over `sites` sites.
std::string gradient_type(const std::string& layer, const Load& load, int rows, int columns, Index sites);

}  // namespace sprintnn::cuda::conv
