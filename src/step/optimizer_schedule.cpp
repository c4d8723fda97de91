#include "step/optimizer_schedule.hpp"

#include <cmath>
#include <numbers>

#include "core/random.hpp"

namespace sprintnn {
namespace {

constexpr double kWarmUpShare = 0.3;
constexpr double kWarmUpStart = 0.04;

/// Half a cosine wave: 1 at 0, and 0 at 1.
double ease_down(double position) { return (1 + std::cos(std::numbers::pi * position)) / 2; }

}  // namespace

double OptimizerSchedule::rate(Index step) const {
  const double position = static_cast<double>(step) / static_cast<double>(steps);
  if (shape == RateSchedule::constant || shape == RateSchedule::adaptive) return peak_rate;
  if (shape == RateSchedule::invscaling) {
    const Index rows_seen = step / epoch_steps * epoch_rows;
    return peak_rate / std::pow(static_cast<double>(rows_seen + 1), rate_power);
  }
  if (shape == RateSchedule::cosine) return peak_rate * ease_down(position);
  if (position < kWarmUpShare) {
    return peak_rate * (1 - (1 - kWarmUpStart) * ease_down(position / kWarmUpShare));
  }
  return peak_rate * ease_down((position - kWarmUpShare) / (1 - kWarmUpShare));
}

StepValues OptimizerSchedule::values(Index step) const {
  const double now = rate(step);
  const auto taken = static_cast<double>(step + 1);
  const bool decoupled = optimizer == Optimizer::adamw;
  const double first_correction = is_adam(optimizer) ? 1 - std::pow(momentum, taken) : 1;
  return {.rate = static_cast<float>(now / first_correction),
          .shrink = static_cast<float>(decoupled ? now * weight_decay : 0),
          .penalty = static_cast<float>(decoupled ? 0 : weight_decay),
          .first_decay = static_cast<float>(momentum),
          .second_decay = static_cast<float>(second_decay),
          .second_scale = static_cast<float>(1 / (1 - std::pow(second_decay, taken))),
          .epsilon = static_cast<float>(epsilon),
          .dropout_key = random_key(seed, Stream::dropout, step)};
}

}  // namespace sprintnn
