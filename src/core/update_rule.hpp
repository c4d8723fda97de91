// Shared with device code, so it includes nothing.
#pragma once

namespace sprintnn {

/// How one parameter's updates differ from the optimiser's settings.
struct UpdateRule {
  float rate_factor = 1;   ///< Multiplies the learning rate; 0 freezes the parameter.
  float decay_factor = 1;  ///< Multiplies the weight decay; it is 0 for biases.

  bool operator==(const UpdateRule&) const = default;
};

}  // namespace sprintnn
