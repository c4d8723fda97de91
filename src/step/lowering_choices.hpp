#pragma once

#include "step/shapes.hpp"

namespace sprintnn {

/// What a back end may ask of a step's graph. None of it changes what the step computes.
struct LoweringChoices {
  /// A dense layer's gradient is summed over this many parts of the batch at once, which a large batch needs
  /// to occupy a device.
  int gradient_parts = 1;
  /// Whether the kernels of a layer read zeros beyond the edge of its maps, and so need no `op::Pad`.
  bool (*pads_itself)(const LayerShape&) = [](const LayerShape&) { return false; };
  /// Whether the kernel of a layer can also do the pooling after it, where there is no backward pass.
  bool (*fuses_pooling)(const LayerShape&, const LayerShape& pool) = [](const LayerShape&,
                                                                        const LayerShape&) { return false; };
};

}  // namespace sprintnn
