// The weights as the operand tiles that our own products read.
#pragma once

#include <string>
#include <vector>

#include "backend/cuda/paths/program.hpp"

namespace sprintnn::cuda {

constexpr int kFragmentBytes = kTileArea * sizeof(float);

inline int operand_bytes(Precision precision) {
  return precision == Precision::bf16 ? kFragmentBytes / 2 : kFragmentBytes;
}

/// A layer's place in the flat state. The caller still has to place its packed tiles.
LayerLayout layer_layout(const LayerShape& shape);

struct PackedLayout {
  std::vector<LayerLayout> layers;
  Index tiles = 0;

  /// With transposed tiles for the layers whose backward products the graph has, unless `transposes` is off.
  /// Only the tiles of a convolution depend on the precision.
  PackedLayout(const KernelGraph& graph, Precision precision, bool transposes = true);
};

/// The size of a convolution's packed weights, for the forward or the backward product.
Index filter_bytes(const LayerLayout& layer, bool forward, Precision precision);

/// The names of the kernels that pack weights, which a `Source` must list.
std::string pack_kernel(Precision precision);
std::string pack_filters_kernel(Precision precision);

class PackedWeights {
 public:
  PackedWeights(const Workspace& workspace, PackedLayout layout, const Module& module);

  /// Packs the workspace's weights anew.
  void load() const;

  [[nodiscard]] char* tiles() const { return memory_.as<char>(); }
  [[nodiscard]] const LayerLayout& layer(int index) const { return layout_.layers[index]; }

 private:
  const Workspace& workspace_;
  PackedLayout layout_;
  Handle kernel_;
  Handle filters_kernel_ = nullptr;
  Buffer memory_;
};

}  // namespace sprintnn::cuda
