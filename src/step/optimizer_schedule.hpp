#pragma once

#include <cstdint>

#include "core/arithmetic.hpp"
#include "sprintnn/options.hpp"
#include "step/step_values.hpp"

namespace sprintnn {

/// The optimiser's settings over a whole run.
struct OptimizerSchedule {
  Optimizer optimizer = Optimizer::adam;
  RateSchedule shape = RateSchedule::constant;
  double peak_rate = 1e-3;
  double momentum = 0.9;
  double weight_decay = 0;
  Index steps = 1;
  std::uint64_t seed = 0;
  /// Adam's second decay rate.
  double second_decay = 0.999;

  /// Steps count from 0.
  [[nodiscard]] double rate(Index step) const;
  [[nodiscard]] StepValues values(Index step) const;
};

}  // namespace sprintnn
