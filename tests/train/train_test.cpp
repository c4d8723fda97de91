// The public API, on every device.
#include <algorithm>

#include "model/internals.hpp"
#include "support/backends.hpp"
#include "support/compare.hpp"
#include "support/temporary_folder.hpp"
#include "support/toy_data.hpp"
#include "train/training_data.hpp"

namespace sprintnn::test {
namespace {

class Train : public PublicBackendTest {
 protected:
  TrainOptions options_{.hidden = {24, 24}, .learning_rate = 0.02, .execution = GetParam().execution()};
  ToyRows rows_{400};
};

TEST_P(Train, LearnsClassesAndKeepsTheirSpelling) {
  for (const auto& [same, other] : {std::pair{"+1", "-1"}, {"a", "b"}, {"True", "False"}}) {
    const Model model = train(rows_.chequered(same, other), options_).model;
    const std::vector<float> corners{0.5, 0.5, -0.5, 0.5};
    const Predictions predicted =
        model.predict(Dataset({.features = corners, .columns = 2}), options_.execution);
    EXPECT_EQ(predicted.columns.at(predicted.classes.at(0)), same);
    EXPECT_EQ(predicted.columns.at(predicted.classes.at(1)), other);
    EXPECT_NEAR(predicted.values[0] + predicted.values[1], 1, 1e-6);
    EXPECT_GT(model.evaluate(ToyRows(500, 2).chequered(same, other), options_.execution).accuracy, 0.93);
  }
}

TEST_P(Train, LearnsTwoClassesWithOneOutput) {
  options_.loss = Loss::binary_cross_entropy;
  EXPECT_GT(train(rows_.chequered(), options_).model.evaluate(rows_.chequered()).accuracy, 0.95);
}

TEST_P(Train, LargeFeaturesAndTargetsStayAccurate) {
  const auto targets = rows_.map([](float x, float y) { return 1e6F + 100 * x * y; });
  for (float& feature : rows_.features) feature = 70000 + 10 * feature;
  const Dataset data({.features = rows_.features, .columns = 2, .targets = targets});
  const Metrics metrics = train(data, options_).model.evaluate(data, options_.execution);
  EXPECT_GT(metrics.r2, 0.99);
  EXPECT_LT(metrics.rmse.value(), 3.5);
}

TEST_P(Train, ANewValueInAConstantColumnMovesNothing) {
  ToyRows rows(1000);
  for (std::size_t i = 0; i < rows.features.size(); i += 2) rows.features[i] = 14.62F;
  const auto targets = rows.map([](float, float y) { return y; });
  options_.epochs = 2;
  const Model model =
      train(Dataset({.features = rows.features, .columns = 2, .targets = targets}), options_).model;
  const std::vector<float> pair{14.62F, 0.5, 14.63F, 0.5};
  const Predictions predicted = model.predict(Dataset({.features = pair, .columns = 2}), options_.execution);
  EXPECT_EQ(predicted.values.at(0), predicted.values.at(1));
}

TEST_P(Train, AHugeRateIsReportedAsDivergence) {
  options_.learning_rate = 1e6;
  for (const Optimizer optimizer : {Optimizer::sgd, Optimizer::adam, Optimizer::adamw}) {
    options_.optimizer = optimizer;
    EXPECT_THAT([&] { train(rows_.chequered(), options_); },
                fails_with<DivergenceError>("Diverged at epoch 1", ".learning_rate"));
  }
}

TEST_P(Train, TenRowsAtBatch1024Learn) {
  options_.batch = 1024;
  const Dataset data = ToyRows(10).chequered();
  EXPECT_EQ(train(data, options_).model.evaluate(data).accuracy, 1);
}

TEST_P(Train, RowsOfNoWeightTeachNothing) {
  const auto weights =
      rows_.map([](float, float y) { return std::fmod(std::abs(y) * 1000, 1.0F) < 0.5 ? 7.0F : 0.0F; });
  std::vector<float> targets = rows_.map([](float x, float) { return x; });
  const Dataset truth({.features = rows_.features, .columns = 2, .targets = targets});
  for (std::size_t row = 0; row < targets.size(); ++row) targets[row] *= weights[row] > 0 ? 1 : -1;
  const Dataset data({.features = rows_.features, .columns = 2, .targets = targets, .weights = weights});
  EXPECT_GT(train(data, options_).model.evaluate(truth).r2, 0.99);
}

TEST_P(Train, KeepsTheEpochBeforeOverfitting) {
  std::vector<float> noise(400);
  for (unsigned row = 0; row < noise.size(); ++row) noise[row] = random_symmetric(9, row);
  const ToyRows wide(400 * 8);
  options_.validation = 0.25;
  options_.shuffle = false;
  std::vector<double> errors;
  options_.on_progress = [&](const Progress& progress) {
    if (progress.epoch_ended) errors.push_back(progress.validation->rmse.value());
  };
  const TrainResult result =
      train(Dataset({.features = wide.features, .columns = 16, .targets = noise}), options_);
  ASSERT_EQ(std::ssize(errors), result.epochs);
  EXPECT_LT(errors.at(result.best_epoch - 1), 0.9 * errors.back());

  const Dataset held_out({.features = std::span(wide.features).last(1600),
                          .columns = 16,
                          .targets = std::span(noise).last(100)});
  EXPECT_NEAR(result.model.evaluate(held_out, options_.execution).rmse.value(),
              errors.at(result.best_epoch - 1), 1e-5);
}

TEST_P(Train, TheSeedDecidesTheFileBitForBit) {
  const TemporaryFolder folder;
  options_.dropout = 0.1;
  options_.epochs = 3;
  const auto file_for = [&](std::uint64_t seed) {
    options_.seed = seed;
    train(rows_.chequered(), options_).model.save(folder.path() / "model");
    return contents_of(folder.path() / "model");
  };
  EXPECT_TRUE(file_for(1) == file_for(1));
  EXPECT_FALSE(file_for(1) == file_for(2));
}

INSTANTIATE_TEST_SUITE_P(, Train, testing::ValuesIn(public_backends()), testing::PrintToStringParamName());

TEST(UserLoss, AsksForFloat64OnlyIfTheTargetIsFarFromZero) {
  for (const double middle : {0.0, 1e9}) {
    const std::vector<double> x{1, 2, 3, 4};
    const std::vector<double> y{middle - 1.5, middle - 0.5, middle + 0.5, middle + 1.5};
    const Dataset data =
        Dataset::load(std::vector<Column>{{"x", ColumnKind::number, x}, {"y", ColumnKind::number, y}});
    const TrainingData prepared(Internals::table(data),
                                {.loss = Loss::expression, .loss_expression = "(prediction - target)^2"});
    EXPECT_EQ(prepared.loss.user->needs_float64, middle > 0);
  }
}

TEST(TrainOptions, BadOnesAreNamed) {
  const auto with = [](const TrainOptions& options) {
    return [=] { train(ToyRows(20).chequered(), options); };
  };
  EXPECT_THAT(with({.hidden = {8, 0}}), fails_with<OptionError>(".hidden"));
  EXPECT_THAT(with({.dropout = 1}), fails_with<OptionError>(".dropout"));
  EXPECT_THAT(with({.learning_rate = NAN}), fails_with<OptionError>(".learning_rate"));
  EXPECT_THAT(with({.task = Task::classify, .loss = Loss::huber}),
              fails_with<OptionError>(".task = regress"));
  EXPECT_THAT(with({.task = Task::regress}), fails_with<DataError>("row 1", ".task = classify"));
  EXPECT_THAT(with({.execution = {.device = "gpu"}}), fails_with<OptionError>("cuda:N"));
  EXPECT_THAT(with({.execution = {.device = "cuda:99"}}), fails_with<DeviceError>("cuda:99"));
  EXPECT_THAT(with({.execution = {.device = "cpu", .precision = Precision::bf16}}),
              fails_with<OptionError>("fp32"));
}

}  // namespace
}  // namespace sprintnn::test
