// Chooses the best epoch from held-out rows.
#pragma once

#include <span>

#include "core/random.hpp"
#include "core/samples.hpp"
#include "sprintnn/options.hpp"

namespace sprintnn {

struct ValidationScore {
  /// The weighted mean of what a user cares about: mistakes for classes, and the loss for numbers.
  double mean = 0;
  /// How far `mean` may be from the next epoch's by chance alone.
  double noise = 0;

  /// Whether this epoch should replace those before it, the lowest of which scored `lowest`. A later epoch
  /// has seen more data, so it loses only by more than the noise.
  [[nodiscard]] bool displaces(const ValidationScore& lowest) const {
    return mean <= lowest.mean + lowest.noise;
  }
};

ValidationScore score_validation(Loss loss, const Samples& samples, const RowOrder& rows,
                                 std::span<const float> outputs);

}  // namespace sprintnn
