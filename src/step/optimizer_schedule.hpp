#pragma once

#include <cstdint>
#include <optional>

#include "core/arithmetic.hpp"
#include "sprintnn/options.hpp"
#include "step/step_values.hpp"

namespace sprintnn {

constexpr bool is_adam(Optimizer optimizer) {
  return optimizer == Optimizer::adam || optimizer == Optimizer::adamw;
}

/// These take all the rows in each step, and find its length themselves.
constexpr bool is_full_batch(Optimizer optimizer) {
  return optimizer == Optimizer::lbfgs || optimizer == Optimizer::lm;
}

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
  double epsilon = 1e-8;
  /// `RateSchedule::invscaling` divides the rate by the rows of the finished epochs, plus 1, to this power.
  double rate_power = 0.5;
  Index epoch_steps = 1;
  Index epoch_rows = 1;
  /// What may end the run before its `steps`, as in `TrainOptions`.
  std::optional<double> tolerance = {};
  std::optional<int> patience = {};
  std::optional<int> max_evaluations = {};

  /// Steps count from 0. An adaptive rate is constant here: whoever watches the loss lowers `peak_rate`.
  [[nodiscard]] double rate(Index step) const;
  [[nodiscard]] StepValues values(Index step) const;
};

}  // namespace sprintnn
