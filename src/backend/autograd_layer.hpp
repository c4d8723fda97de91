// A network as one layer of a caller's own model. The caller holds the weights, the loss and the optimiser.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "step/lower.hpp"

namespace sprintnn {

/// A forward or a backward pass. The arrays lie row after row in the memory of the layer's device, and start
/// at multiples of 16 bytes.
struct LayerCall {
  Index rows = 0;
  /// The flat vector. A backward pass on a GPU writes the same values back.
  float* parameters = nullptr;
  const float* inputs = nullptr;
  /// Picks the dropout masks. Without one, nothing is dropped.
  const unsigned* dropout_key = nullptr;
  /// Only a forward pass has this.
  float* outputs = nullptr;
  /// Only a backward pass has these, and it may lack the last. The gradient by a constant is unspecified.
  const float* output_gradient = nullptr;
  float* parameter_gradient = nullptr;
  float* input_gradient = nullptr;
  /// On a GPU, the stream that takes the work. Null is the default stream.
  void* stream = nullptr;

  /// Its batch is rounded up by at most a quarter, so that a few plans serve every size.
  [[nodiscard]] Training step() const {
    const auto unit = static_cast<Index>(std::bit_floor(static_cast<std::uint64_t>(rows)) / 4);
    return {.optimizer = kGradientOnly,
            .batch = round_up(rows, std::max<Index>(unit, kTile)),
            .part = output_gradient == nullptr  ? StepPart::forward
                    : input_gradient == nullptr ? StepPart::backward
                                                : StepPart::backward_to_inputs,
            .drops = dropout_key != nullptr};
  }

  [[nodiscard]] float* stored_rows() const { return output_gradient == nullptr ? outputs : input_gradient; }
};

/// It keeps nothing between calls but plans and scratch memory: the backward pass recomputes the activations,
/// which costs less than storing them would. The network has no embeddings. Calls come from one thread at a
/// time, and have at least one row.
class AutogradLayer {
 public:
  AutogradLayer() = default;
  AutogradLayer(const AutogradLayer&) = delete;
  AutogradLayer& operator=(const AutogradLayer&) = delete;
  virtual ~AutogradLayer() = default;

  /// On a GPU it only queues work. Once it has run a `step`, it can do so while the stream is captured.
  virtual void run(const LayerCall& call) = 0;

  /// The backward pass of a backward pass, in float32 or better, with nothing dropped. Each row of `inputs`
  /// is followed by a direction, and `outputs` gets their derivatives along it. The two gradients are those
  /// of the sum of these, each times its `output_gradient`. Throws `OptionError` for a layer without such
  /// derivatives.
  virtual void run_second_order(const LayerCall& call) = 0;
};

}  // namespace sprintnn
