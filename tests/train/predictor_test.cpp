// The predictor, the gradients and the trainer, for each kind of encoding, network and link.
#include "support/allocations.hpp"
#include "support/compare.hpp"
#include "support/toy_data.hpp"

namespace sprintnn::test {
namespace {

constexpr std::size_t kServedFeatures = 16;

struct ServedCase {
  std::string name;
  int classes = 0;  ///< Without any, two numbers are predicted.
  TrainOptions options;
};

/// Each feature has its own unit and origin.
float unit_of(std::size_t feature) { return static_cast<float>(1 + feature % 3 * 4); }

std::vector<float> served_rows(unsigned rows, unsigned key) {
  std::vector<float> values;
  values.reserve(rows * kServedFeatures);
  for (unsigned i = 0; i < rows * kServedFeatures; ++i)
    values.push_back(unit_of(i % kServedFeatures) * (1 + random_symmetric(key, i)));
  return values;
}

class Served : public testing::TestWithParam<ServedCase> {
 protected:
  static Model trained() {
    auto [name, classes, options] = GetParam();
    const std::vector<float> features = served_rows(200, 1);
    std::vector<std::string> labels;
    std::vector<float> targets;
    const float scale = options.loss == Loss::binary_cross_entropy ? 0.1F : 30;
    for (std::size_t i = 0; i < features.size(); i += kServedFeatures) {
      if (classes > 0) {
        labels.push_back(std::to_string(static_cast<int>(features[i] / 2 * static_cast<float>(classes))));
      } else {
        for (const float feature : {features[i], features[i + 1]})
          targets.push_back(options.task == Task::multilabel ? static_cast<float>(feature > 1)
                                                             : scale * feature);
      }
    }
    if (options.network.empty()) {
      options.hidden = {20, 20};
      options.activation = Activation::tanh;
    }
    options.epochs = 5;
    options.execution = kOneThread;
    return train(Dataset({features, kServedFeatures, labels, targets}), options).model;
  }

  [[nodiscard]] std::vector<float> predicted(std::span<const float> rows) const {
    return model_.predict(Dataset({rows, kServedFeatures}), kOneThread).values;
  }

  static inline const Execution kOneThread{.device = "cpu", .threads = 1};
  Model model_ = trained();
  std::vector<float> rows_ = served_rows(19, 2);
};

TEST_P(Served, PredictorAgreesWithTheModelAndAllocatesNothing) {
  if (GetParam().options.network.empty()) rows_[3] = NAN;
  const std::vector<float> expected = predicted(rows_);
  Predictor predictor(model_);
  std::vector<float> actual;
  actual.reserve(expected.size());
  const std::size_t before = allocations();
  for (std::size_t i = 0; i < rows_.size(); i += kServedFeatures) {
    const std::span<const float> values = predictor.predict(std::span(rows_).subspan(i, kServedFeatures));
    actual.insert(actual.end(), values.begin(), values.end());
  }
  EXPECT_EQ(allocations(), before);
  EXPECT_LT(relative_error(actual, expected), 1e-5);
  skip_if_allocations_are_not_counted();
}

TEST_P(Served, PredictorGivesTheModelsIntervals) {
  EXPECT_THROW(std::ignore = Predictor(model_).interval(0), OptionError);
  if (model_.task() != Task::regress || !GetParam().options.quantiles.empty()) {
    EXPECT_THROW(std::ignore = model_.with_interval(0.8), OptionError);
    return;
  }
  const Model model = model_.with_interval(0.8);
  const Predictions expected = model.predict(Dataset({rows_, kServedFeatures}), kOneThread);
  const Predictor predictor(model);
  ASSERT_EQ(expected.lows.size(), 2 * expected.rows);
  for (std::size_t i = 0; i < expected.lows.size(); ++i) {
    EXPECT_LT(expected.lows[i], expected.highs[i]);
    EXPECT_EQ(predictor.interval(expected.values_float64[i], i % 2),
              std::pair(expected.lows[i], expected.highs[i]));
  }
}

TEST_P(Served, ManyRowsAgreeWithTheModelAndAllocateOnlyAtFirst) {
  std::vector<float> rows = served_rows(300, 3);
  Predictor predictor(model_);
  std::vector<float> actual(300 * predictor.outputs());
  predictor.predict(rows, actual);
  rows[4500] = NAN;
  const std::size_t before = allocations();
  predictor.predict(rows, actual);
  EXPECT_EQ(allocations(), before);
  EXPECT_LT(relative_error(actual, predicted(rows)), 1e-5);
  skip_if_allocations_are_not_counted();
}

TEST_P(Served, JacobiansAgreeWithTheGradientsAndAllocateOnlyAtFirst) {
  rows_[35] = NAN;
  Predictor predictor(model_);
  const std::size_t size = predictor.outputs() * kServedFeatures;
  std::vector<float> actual(19 * size, NAN);
  std::vector<float> values(19 * predictor.outputs());
  std::size_t after_first = 0;
  for (std::size_t row = 0; row < 19; ++row) {
    std::ranges::copy(predictor.jacobian(std::span(rows_).subspan(row * kServedFeatures, kServedFeatures),
                                         std::span(actual).subspan(row * size, size)),
                      &values[row * predictor.outputs()]);
    if (row == 0) after_first = allocations();
  }
  EXPECT_EQ(allocations(), after_first);
  EXPECT_LT(relative_error(actual, model_.gradients(Dataset({rows_, kServedFeatures}), kOneThread)), 1e-5);
  EXPECT_LT(relative_error(values, predicted(rows_)), 1e-5);
  skip_if_allocations_are_not_counted();
}

TEST_P(Served, ATrainerLearnsAndAllocatesOnlyAtFirst) {
  // These rows are to be predicted as others are now.
  constexpr std::size_t kRows = 9;
  const std::span<float> rows = std::span(rows_).last(kRows * kServedFeatures);
  const Predictions others = model_.predict(Dataset({std::span(rows_).first(rows.size()), kServedFeatures}));
  std::vector<float> targets(others.classes.begin(), others.classes.end());
  const std::size_t per_target = others.columns.size() / model_.targets().size();
  for (std::size_t i = per_target / 2; model_.task() == Task::regress && i < others.values.size();
       i += per_target)
    targets.push_back(others.values[i]);
  Trainer trainer(model_, {.learning_rate = 0.005, .execution = kOneThread});
  std::vector<float> actual(others.values.size());
  trainer.predict(rows, actual);
  EXPECT_LT(relative_error(actual, predicted(rows)), 1e-5);

  const double first_loss = trainer.step(rows, targets);
  trainer.predict(rows, actual);
  const std::vector<float> weights(kRows, 3);
  rows[5] = NAN;
  const std::size_t before = allocations();
  for (int step = 0; step < 200; ++step) trainer.step(rows, targets);
  const double last_loss = trainer.step(rows, targets, weights);
  trainer.predict(rows, actual);
  EXPECT_EQ(allocations(), before);
  EXPECT_LT(last_loss, first_loss);
  const Predictions tuned = trainer.model().predict(Dataset({rows, kServedFeatures}), kOneThread);
  EXPECT_LT(relative_error(actual, tuned.values), 1e-5);
  EXPECT_EQ(tuned.classes, others.classes);
  for (std::size_t i = 0; model_.task() == Task::regress && i < targets.size(); ++i)
    EXPECT_NEAR(actual[i * per_target + per_target / 2], targets[i], 0.03 * std::ranges::max(targets));
  // The errors on the rows that the first training held out no longer describe it.
  EXPECT_THROW(std::ignore = trainer.model().with_interval(0.8), OptionError);
  skip_if_allocations_are_not_counted();
}

TEST_P(Served, ItsOwnWeightsGiveTheSameModel) {
  EXPECT_EQ(
      model_.with_weights(model_.weights()).predict(Dataset({rows_, kServedFeatures}), kOneThread).values,
      predicted(rows_));
}

TEST_P(Served, GradientsMatchFiniteDifferences) {
  const std::vector<float> gradients = model_.gradients(Dataset({rows_, kServedFeatures}), kOneThread);
  std::vector<float> expected(gradients.size());
  for (std::size_t feature = 0; feature < kServedFeatures; ++feature) {
    const float nudge = 1e-3F * unit_of(feature);
    const auto nudged = [&](float by) {
      std::vector<float> rows = rows_;
      for (std::size_t i = feature; i < rows.size(); i += kServedFeatures) rows[i] += by;
      return predicted(rows);
    };
    const std::vector<float> above = nudged(nudge);
    const std::vector<float> below = nudged(-nudge);
    for (std::size_t i = 0; i < above.size(); ++i)
      expected.at(i * kServedFeatures + feature) = (above[i] - below[i]) / (2 * nudge);
  }
  // A nudge may cross the edge of a bin.
  EXPECT_LT(relative_error(gradients, expected), GetParam().options.bins > 1 ? 3e-2 : 2e-3);
}

INSTANTIATE_TEST_SUITE_P(
    Models, Served,
    testing::Values(
        ServedCase{"numbers", 0, {}}, ServedCase{"ensemble", 3, {.members = 3}},
        ServedCase{"clipped", 0, {.bins = 0}}, ServedCase{"binned", 0, {.members = 2, .bins = 4}},
        ServedCase{"one_output", 2, {.loss = Loss::binary_cross_entropy}},
        ServedCase{"one_against_rest", 3, {.loss = Loss::binary_cross_entropy}},
        ServedCase{"probabilities", 0, {.loss = Loss::binary_cross_entropy}},
        ServedCase{"poisson", 0, {.loss = Loss::poisson, .members = 2}},
        ServedCase{"logarithms", 0, {.target_transform = TargetTransform::log}},
        ServedCase{"quantiles", 0, {.loss = Loss::quantile, .members = 2, .quantiles = {0.2, 0.5, 0.8}}},
        ServedCase{"labels", 0, {.task = Task::multilabel, .members = 2}},
        ServedCase{"residual", 3, {.residual = true, .layer_norm = true}},
        ServedCase{
            "blocks", 0, {.network = "skip(dense:9,mish,residual(layernorm,dense:20,elu,dense:9),tanh)"}},
        ServedCase{
            "convolution_blocks", 3, {.network = "skip(conv:2:3:pad=same,tanh),residual(conv:3:1),tanh"}},
        ServedCase{"convolution", 3, {.network = "input:1x4x4,conv:3:3,tanh"}}),
    [](const auto& instance) { return instance.param.name; });

TEST(PredictorRows, TakeCategoriesByTheirCodesAndRefuseBadValues) {
  const std::vector<std::string> colours{"red", "green"};
  const std::vector<double> codes{0, 1, 0, 1};
  const std::vector<double> sizes{1, 1, 2, 2};
  const std::vector<double> prices{1.5, 7, 2.5, 8};
  const std::vector<Column> columns{{"colour", ColumnKind::category, codes, colours},
                                    {"size", ColumnKind::number, sizes},
                                    {"price", ColumnKind::number, prices}};
  const Model model = train(Dataset::load(columns), {.hidden = {8}, .epochs = 50}).model;
  const std::vector<float> expected = model.predict(model.read(columns)).values;
  Predictor predictor(model);
  EXPECT_NEAR(predictor.predict(std::array{predictor.code(0, "red"), 1.0F})[0], expected[0], 1e-4);
  EXPECT_NEAR(predictor.predict(std::array{predictor.code(0, "green"), 2.0F})[0], expected[3], 1e-4);
  EXPECT_TRUE(std::isfinite(predictor.predict(std::array{predictor.code(0, "blue"), 2.0F})[0]));
  EXPECT_EQ(model.gradients(model.read(columns)).at(0), 0);

  EXPECT_THAT([&] { return predictor.code(1, "red"); }, fails_with<DataError>("not one of the model's"));
  EXPECT_THAT([&] { predictor.predict(std::array{1.0F}); }, fails_with<DataError>("takes 2 features"));
  EXPECT_THAT([&] { predictor.predict(std::array{0.0F, INFINITY}); }, fails_with<DataError>("value 2"));

  std::vector<float> rows(600);
  std::vector<float> outputs(300);
  rows.back() = INFINITY;
  EXPECT_THAT([&] { predictor.predict(rows, outputs); }, fails_with<DataError>("value 2 of row 300"));
  EXPECT_THAT([&] { predictor.predict(rows, rows); }, fails_with<DataError>("outputs must have 300 values"));
  EXPECT_THAT([&] { predictor.predict(std::array{1.0F}, outputs); }, fails_with<DataError>("not whole rows"));
  EXPECT_THAT([&] { predictor.jacobian(std::array{0.0F, 1.0F}, rows); },
              fails_with<DataError>("must have 2"));
}

TEST(PredictorRows, HaveJacobiansOfManyOutputsThroughAnEmbedding) {
  constexpr int kRows = 900;
  std::vector<std::string> words(300);
  for (std::size_t i = 0; i < words.size(); ++i) words[i] = "word " + std::to_string(i);
  std::vector<double> codes(kRows);
  std::vector<double> sizes(kRows);
  for (int row = 0; row < kRows; ++row) {
    codes[row] = row % 300;
    sizes[row] = random_symmetric(1, row);
  }
  std::vector<double> towns(kRows);
  std::ranges::transform(codes, towns.begin(), [](double code) { return std::fmod(code, 75); });
  const std::vector<Column> columns{{"town", ColumnKind::category, towns, words},
                                    {"size", ColumnKind::number, sizes},
                                    {"label", ColumnKind::category, codes, words}};
  const Model model = train(Dataset::load(columns), {.hidden = {4}, .epochs = 1}).model;
  ASSERT_TRUE(model.weights().contains("embeddings.0.weight"));
  Predictor predictor(model);
  ASSERT_GT(predictor.outputs(), 256);
  std::vector<float> actual(2 * predictor.outputs());
  predictor.jacobian(std::array{predictor.code(0, "word 0"), static_cast<float>(sizes[0])}, actual);
  const std::vector<float> expected = model.gradients(model.read(columns));
  EXPECT_LT(relative_error(actual, std::span(expected).first(actual.size())), 1e-5);
}

}  // namespace
}  // namespace sprintnn::test
