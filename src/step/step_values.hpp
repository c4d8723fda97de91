// Shared with device code.
#pragma once

#include "core/update_rule.hpp"

namespace sprintnn {

/// Everything that changes from step to step. The host works it out, so a kernel knows no rate schedule
/// and a new rate or seed compiles nothing.
struct StepValues {
  float rate;         ///< For Adam, with the first moment's bias correction folded in.
  float shrink;       ///< The share of each weight that decoupled decay removes.
  float penalty;      ///< The multiple of each weight that is added to its gradient.
  float first_decay;  ///< Momentum.
  float second_decay;
  float second_scale;  ///< The second moment's bias correction.
  float epsilon;
  unsigned dropout_key;

  /// The same step for a parameter with its own rate and decay.
  [[nodiscard]] constexpr StepValues under(const UpdateRule& rule) const {
    StepValues values = *this;
    values.rate *= rule.rate_factor;
    values.shrink *= rule.rate_factor * rule.decay_factor;
    values.penalty *= rule.decay_factor;
    return values;
  }
};

/// Added to the variance in layer normalisation.
constexpr float kNormalizeEpsilon = 1e-5F;

/// What the network should output in `column` for a row of class `label`. A lone output is class 1's.
constexpr float class_target(int label, int column, int outputs, float smoothing) {
  const bool lone = outputs == 1;
  const float even_share = smoothing / static_cast<float>(lone ? 2 : outputs);
  return label == (lone ? 1 : column) ? 1 - smoothing + even_share : even_share;
}

}  // namespace sprintnn
