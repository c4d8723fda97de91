// L-BFGS, and the rules that end a training early.
#include <atomic>
#include <cmath>

#include "support/backends.hpp"
#include "support/compare.hpp"
#include "support/temporary_folder.hpp"
#include "support/toy_data.hpp"
#include "train/lbfgs.hpp"

namespace sprintnn::test {
namespace {

/// Its minimum is at (1, 1). It is NaN beyond a wall that early steps run into.
double walled_rosenbrock(std::span<const float> point, std::span<float> gradient) {
  const double x = point[0];
  const double above = point[1] - x * x;
  gradient[0] = static_cast<float>(2 * (x - 1) - 400 * x * above);
  gradient[1] = static_cast<float>(200 * above);
  return point[1] > 1.2 ? NAN : (1 - x) * (1 - x) + 100 * above * above;
}

TEST(LbfgsMinimizer, FollowsACurvedValleyToTheLastDigits) {
  LbfgsMinimizer minimizer(walled_rosenbrock, {-1.2F, 1}, 0, 1000);
  for (int iteration = 0; iteration < 70; ++iteration) minimizer.iterate();
  EXPECT_EQ(minimizer.status(), LbfgsMinimizer::Status::converged);
  EXPECT_THAT(minimizer.point(), testing::Each(testing::FloatNear(1, 1e-5F)));
}

TEST(LbfgsMinimizer, KeepsToItsEvaluationsAndNeverClimbs) {
  for (int limit = 1; limit < 12; ++limit) {
    int calls = 0;
    const auto counted = [&](std::span<const float> point, std::span<float> gradient) {
      ++calls;
      return walled_rosenbrock(point, gradient);
    };
    LbfgsMinimizer minimizer(counted, {-1.2F, 1}, 0, limit);
    const double first = minimizer.value();
    for (int iteration = 0; iteration < limit; ++iteration) minimizer.iterate();
    EXPECT_EQ(minimizer.status(), LbfgsMinimizer::Status::out_of_evaluations);
    EXPECT_EQ(calls, limit);
    EXPECT_LE(minimizer.value(), first);
  }
}

class Solvers : public PublicBackendTest {};

TEST_P(Solvers, LbfgsFitsASmoothFunctionClosely) {
  const ToyRows rows(100);
  const auto targets = rows.map([](float x, float y) { return x * y; });
  const Dataset data({.features = rows.features, .columns = 2, .targets = targets});
  Execution execution = GetParam().execution();
  execution.precision = Precision::automatic;
  const TrainResult result = train(data, {.hidden = {8},
                                          .activation = Activation::tanh,
                                          .optimizer = Optimizer::lbfgs,
                                          .epochs = 1000,
                                          .execution = execution,
                                          .tolerance = 1e-3});
  EXPECT_EQ(result.precision, Precision::fp32);
  EXPECT_LT(result.epochs, 1000);
  EXPECT_EQ(result.steps, result.epochs);
  const double r2 = result.model.evaluate(data).r2.value();
  EXPECT_GT(r2, 0.999);
  EXPECT_NEAR(result.loss, 1 - r2, 1e-5);
}

INSTANTIATE_TEST_SUITE_P(, Solvers, testing::ValuesIn(public_backends()), testing::PrintToStringParamName());

TEST(StopRule, AnAdaptiveRunResumesToTheSameModel) {
  const Dataset data = ToyRows(300).chequered();
  TrainOptions options{.hidden = {8},
                       .optimizer = Optimizer::nesterov,
                       .rate_schedule = RateSchedule::adaptive,
                       .epochs = 500,
                       .execution = {.device = "cpu"},
                       .tolerance = 0.05,
                       .patience = 2};
  const TrainResult unbroken = train(data, options);
  ASSERT_THAT(unbroken.epochs, testing::AllOf(testing::Gt(20), testing::Lt(100)));

  const TemporaryFolder folder;
  std::atomic<bool> stop = false;
  options.checkpoint = folder.path() / "checkpoint";
  options.stop = &stop;
  options.on_progress = [&](const Progress& progress) { stop = progress.epoch == unbroken.epochs - 11; };
  ASSERT_TRUE(train(data, options).stopped);
  options.resume = true;
  options.stop = nullptr;
  const TrainResult resumed = train(data, options);
  EXPECT_EQ(resumed.epochs, unbroken.epochs);
  EXPECT_EQ(resumed.model.predict(data).values, unbroken.model.predict(data).values);
  options.patience = 3;
  EXPECT_THROW(train(data, options), Error);
}

TEST(SolverOptions, ThoseWithoutEffectAreRefused) {
  const Dataset data = ToyRows(60).chequered();
  const auto expect_refusal = [&](const TrainOptions& options, const char* flag) {
    EXPECT_THAT([&] { train(data, options); }, fails_with<OptionError>(flag));
  };
  expect_refusal({.optimizer = Optimizer::lbfgs, .learning_rate = 0.1}, ".learning_rate");
  expect_refusal({.optimizer = Optimizer::lbfgs, .rate_schedule = RateSchedule::cosine}, ".rate_schedule");
  expect_refusal({.optimizer = Optimizer::lbfgs, .momentum = 0.5}, ".momentum");
  expect_refusal({.optimizer = Optimizer::lbfgs, .batch = 10}, ".batch");
  expect_refusal({.optimizer = Optimizer::lbfgs, .checkpoint = "unwritten"}, ".checkpoint");
  expect_refusal({.optimizer = Optimizer::sgd, .epsilon = 0.1}, ".epsilon");
  expect_refusal({.max_evaluations = 5}, ".max_evaluations");
  expect_refusal({.rate_power = 1}, ".rate_power");
}

}  // namespace
}  // namespace sprintnn::test
