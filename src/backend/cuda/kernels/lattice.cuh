#pragma once

#include "core/lattice.hpp"
#include "core/random.hpp"

namespace sprintnn::cuda {

/// Writes the rows at `count` positions of the order, from `first` on.
extern "C" __global__ void draw_cells(Lattice lattice, RowOrder order, Index first, Index count,
                                      float* centres, float* targets) {
  const Index row = static_cast<Index>(blockIdx.x) * blockDim.x + threadIdx.x;
  if (row >= count) return;
  const auto cell = static_cast<unsigned>(order[first + row]);
#pragma unroll
  for (int axis = 0; axis < Lattice::kMostAxes; ++axis) {
    if (axis < lattice.axes) centres[row * lattice.axes + axis] = lattice.centre(cell, axis);
  }
  for (int channel = 0; channel < lattice.channels; ++channel)
    targets[row * lattice.channels + channel] = lattice.target(cell, channel);
}

}  // namespace sprintnn::cuda
