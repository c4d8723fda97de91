// What a trainer does for any model. predictor_test.cpp runs it on each kind.
#include "support/allocations.hpp"
#include "support/backends.hpp"
#include "support/compare.hpp"
#include "support/toy_data.hpp"

namespace sprintnn::test {
namespace {

const Execution kTrainerCpu{.device = "cpu", .threads = 2};

struct Slope {
  ToyRows rows{600};
  std::vector<float> targets = rows.map([](float x, float y) { return 50 + 10 * x * y; });

  [[nodiscard]] Model model(std::vector<int> hidden = {16}) const {
    return train(Dataset({.features = rows.features, .columns = 2, .targets = targets}),
                 {.hidden = std::move(hidden),
                  .activation = Activation::tanh,
                  .epochs = 1,
                  .execution = kTrainerCpu})
        .model;
  }

  double step(Trainer& trainer, std::size_t count) const {
    return trainer.step(std::span(rows.features).first(2 * count), std::span(targets).first(count));
  }

  [[nodiscard]] std::vector<float> change_by(const Trainer& trainer, const Model& from) const {
    const Dataset data({rows.features, 2});
    std::vector<float> change = trainer.model().predict(data, kTrainerCpu).values;
    std::ranges::transform(change, from.predict(data, kTrainerCpu).values, change.begin(), std::minus());
    return change;
  }
};

TEST(Trainer, StepsOnThreadsAllocateNothingAtSizesThatItHasMet) {
  const Slope slope;
  Trainer trainer(slope.model({128, 128}), {.execution = kTrainerCpu});
  for (const std::size_t count : {40, 600}) slope.step(trainer, count);
  const std::size_t before = allocations();
  for (const std::size_t count : {40, 600, 1, 599, 40}) slope.step(trainer, count);
  EXPECT_EQ(allocations(), before);
  skip_if_allocations_are_not_counted();
}

void expect_steps_like_the_references(const Execution& execution, double tolerance) {
  const Slope slope;
  const Model model = slope.model();
  Trainer trainer(model, {.learning_rate = 0.02, .optimizer = Optimizer::sgd, .execution = execution});
  Trainer reference(
      model, {.learning_rate = 0.02, .optimizer = Optimizer::sgd, .execution = {.device = "reference"}});
  std::vector<float> outputs(600);
  for (const std::size_t count : {20, 20, 600, 7, 600, 300}) {
    const double expected = slope.step(reference, count);
    EXPECT_NEAR(slope.step(trainer, count), expected, tolerance * expected);
    trainer.predict(slope.rows.features, outputs);
  }
  EXPECT_LT(relative_error(slope.change_by(trainer, model), slope.change_by(reference, model)),
            10 * tolerance);
  EXPECT_LT(
      relative_error(outputs, trainer.model().predict(Dataset({slope.rows.features, 2}), kTrainerCpu).values),
      tolerance);
}

TEST(Trainer, TakesTheReferencesStepsAtChangingSizes) { expect_steps_like_the_references(kTrainerCpu, 1e-4); }

using TrainerOnGpu = GpuTest;

TEST_F(TrainerOnGpu, TakesTheReferencesStepsAtChangingSizes) {
  expect_steps_like_the_references({.device = "cuda", .precision = Precision::fp32}, 1e-4);
  expect_steps_like_the_references({.device = "cuda"}, 1e-2);
}

TEST(Trainer, KeepsTheDigitsOfValuesFarFromZero) {
  std::vector<double> times;
  std::vector<double> levels;
  std::vector<double> later_levels;
  for (int row = 0; row < 100; ++row) {
    times.push_back(1.7e9 + row / 2.0);
    levels.push_back(1e9 + row / 10.0);
    later_levels.push_back(1e9 + 10 - row / 10.0);
  }
  const std::vector<Column> columns{{"time", ColumnKind::number, times},
                                    {"level", ColumnKind::number, levels}};
  Trainer trainer(train(Dataset::load(columns), {.hidden = kNoHiddenLayers, .epochs = 1}).model,
                  {.learning_rate = 0.03});
  for (int step = 0; step < 300; ++step) trainer.step(times, later_levels);
  trainer.predict(times, levels);
  for (int row = 0; row < 100; ++row) EXPECT_NEAR(levels[row], later_levels[row], 0.1);
}

TEST(Trainer, RefusesBadRowsAndIsThenAsItWas) {
  const ToyRows toy(50);
  const Model model = train(toy.chequered(), {.hidden = {4}, .epochs = 1}).model;
  Trainer trainer(model);
  const std::array row{0.5F, 0.5F};
  const auto refused = [&](const std::vector<float>& features, const std::vector<float>& targets,
                           const std::vector<float>& weights, const char* message) {
    EXPECT_THAT([&] { trainer.step(features, targets, weights); }, fails_with<DataError>(message));
  };
  refused({}, {}, {}, "at least one row");
  refused({1, 2, 3}, {0}, {}, "not whole rows");
  refused({1, 2}, {0, 1}, {}, "the classes must have 1 value");
  refused({1, 2, 3, INFINITY}, {0, 1}, {}, "value 2 of row 2");
  for (const float label : {-1.0F, 0.5F, 2.0F, NAN}) refused({1, 2}, {label}, {}, "an index from 0 to 1");
  refused({1, 2}, {0}, {1, 1}, "weights must have 1 value");
  refused({1, 2}, {0}, {-1}, "the weight of row 1");
  refused({1, 2}, {0}, {0}, "weight is 0");
  std::vector<float> outputs(3);
  EXPECT_THAT([&] { trainer.predict(row, outputs); }, fails_with<DataError>("outputs must have 2 values"));

  Trainer untouched(model);
  EXPECT_EQ(trainer.step(row, std::array{1}), untouched.step(row, std::array{1.0F}));
  EXPECT_EQ(trainer.model().weights().at("layers.0.weight").values,
            untouched.model().weights().at("layers.0.weight").values);
}

TEST(Trainer, RefusesBadOptionsByTheirNames) {
  const Model model = Slope().model();
  const auto refused = [&](const TrainerOptions& options, const char* message) {
    EXPECT_THAT([&] { return Trainer(model, options); }, fails_with<OptionError>(message));
  };
  refused({.learning_rate = NAN}, "learning_rate");
  refused({.momentum = 1}, "momentum");
  refused({.weight_decay = -1}, "weight_decay");
  refused({.loss = Loss::binary_cross_entropy}, "does not suit");
  refused({.label_smoothing = 0.1}, "label_smoothing");
  refused({.execution = {.device = "abacus"}}, "no device");
}

TEST(Trainer, FollowsItsRateAndTellsOfDivergence) {
  const Slope slope;
  const Model model = slope.model();
  Trainer trainer(model, {.optimizer = Optimizer::sgd});
  EXPECT_EQ(trainer.learning_rate(), 0.01);
  trainer.set_learning_rate(0);
  slope.step(trainer, 600);
  EXPECT_THAT(slope.change_by(trainer, model), testing::Each(0));
  trainer.set_learning_rate(1e12);
  const auto run = [&] {
    for (int step = 0; step < 20; ++step) slope.step(trainer, 600);
  };
  EXPECT_THAT(run, fails_with<DivergenceError>("learning_rate"));
  EXPECT_THAT([&] { return trainer.model(); }, fails_with<DivergenceError>("learning_rate"));
}

TEST(FineTuning, GoesOnFromTheModelOnArrays) {
  const Slope slope;
  const Model model = slope.model();
  const Dataset data({.features = slope.rows.features, .columns = 2, .targets = slope.targets});
  const double first = model.evaluate(data).rmse.value();
  EXPECT_NEAR(fine_tune(model, data, {.learning_rate = 1e-9, .epochs = 1}).model.evaluate(data).rmse.value(),
              first, 1e-4);
  EXPECT_LT(fine_tune(model, data, {.learning_rate = 0.03, .epochs = 20}).validation->rmse.value(),
            first / 4);
}

TEST(Weights, AreReplacedByNameAndChecked) {
  const Model model = Slope().model();
  const WeightArray last = model.weights().at("layers.1.weight");
  EXPECT_THAT(last.shape, testing::ElementsAre(1, 16));
  const Model flat = model.with_weights({{"layers.1.weight", {last.shape, std::vector<float>(16)}}});
  EXPECT_EQ(flat.weights().at("layers.0.weight").values, model.weights().at("layers.0.weight").values);
  EXPECT_THAT(flat.gradients(Dataset({ToyRows(3).features, 2})), testing::Each(0));
  const auto refused = [&](const std::string& name, const WeightArray& array, const char* message) {
    EXPECT_THAT(([&] { return model.with_weights({{name, array}}); }), fails_with<DataError>(name, message));
  };
  refused("layers.2.weight", last, "no tensor");
  refused("layers.1.weight", {{16, 1}, last.values}, "the shape (1, 16), not (16, 1)");
  refused("layers.1.weight", {last.shape, {1}}, "16 values");
  refused("layers.1.bias", {{1}, {NAN}}, "not finite");
}

}  // namespace
}  // namespace sprintnn::test
