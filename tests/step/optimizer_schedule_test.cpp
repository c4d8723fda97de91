#include "step/optimizer_schedule.hpp"

#include <gtest/gtest.h>

#include "backend/reference/formulas.hpp"

namespace sprintnn::test {
namespace {

TEST(OptimizerSchedule, RatesHaveTheirShapes) {
  OptimizerSchedule schedule{.peak_rate = 2, .steps = 1000};
  EXPECT_EQ(schedule.rate(999), 2);
  schedule.shape = RateSchedule::cosine;
  EXPECT_EQ(schedule.rate(0), 2);
  EXPECT_NEAR(schedule.rate(500), 1, 1e-12);
  schedule.shape = RateSchedule::one_cycle;
  EXPECT_NEAR(schedule.rate(0), 0.08, 1e-12);
  EXPECT_NEAR(schedule.rate(300), 2, 1e-12);
  EXPECT_NEAR(schedule.rate(650), 1, 1e-12);
  EXPECT_GT(schedule.rate(999), 0);
  EXPECT_LT(schedule.rate(999), 1e-4);
}

TEST(OptimizerSchedule, InverseScalingFallsWithTheRowsOfFinishedEpochs) {
  const OptimizerSchedule schedule{.shape = RateSchedule::invscaling,
                                   .peak_rate = 2,
                                   .rate_power = 0.25,
                                   .epoch_steps = 3,
                                   .epoch_rows = 40};
  EXPECT_EQ(schedule.rate(2), 2);
  EXPECT_NEAR(schedule.rate(6), 2.0 / 3, 1e-12);
}

/// A weight of 1 after gradients of 0.5 and -2, at rate 0.1 and decay 0.2.
double after_two_steps(Optimizer optimizer) {
  const OptimizerSchedule schedule{.optimizer = optimizer, .peak_rate = 0.1, .weight_decay = 0.2};
  const reference::Parameter first = reference::advance(optimizer, {1, 0, 0}, 0.5, schedule.values(0));
  return reference::advance(optimizer, first, -2, schedule.values(1)).weight;
}

TEST(OptimizerSchedule, StepsMatchPyTorch) {
  EXPECT_NEAR(after_two_steps(Optimizer::sgd), 1.048400, 1e-5);
  EXPECT_NEAR(after_two_steps(Optimizer::adam), 0.945415, 1e-5);
  EXPECT_NEAR(after_two_steps(Optimizer::adamw), 0.918350, 1e-5);
}

}  // namespace
}  // namespace sprintnn::test
