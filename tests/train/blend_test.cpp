// A table's default model: its settings, their folds, and the greedy blend.
#include "train/blend.hpp"

#include <numeric>

#include "backend/cuda/paths/ensemble/source.hpp"
#include "model/internals.hpp"
#include "model/number_knots.hpp"
#include "support/backends.hpp"
#include "support/compare.hpp"
#include "support/property.hpp"
#include "support/toy_data.hpp"
#include "train/recipes.hpp"
#include "train/settings.hpp"
#include "train/splits.hpp"

namespace sprintnn::test {
namespace {

using testing::ElementsAre;
using testing::Field;

Dataset saddle(unsigned rows) {
  const ToyRows toy(rows);
  const std::vector<float> targets = toy.map([](float x, float y) { return x * y; });
  return Dataset({.features = toy.features, .columns = 2, .targets = targets});
}

TrainOptions briefly(Effort effort) {
  TrainOptions options{.epochs = 1, .execution = {.device = "cpu", .threads = 2}};
  options.effort = effort;
  return options;
}

TEST(Blend, PrefersAPoorerSettingThatErrsTheOtherWay) {
  const Dataset dataset = saddle(50);
  const TrainingData data(Internals::table(dataset), {});
  std::vector<ScoredRows> candidates;
  for (const float error : {0.11F, 0.1F, -0.2F}) {
    ScoredRows& own = candidates.emplace_back();
    for (Index row = 0; row < 50; ++row) {
      own.rows.push_back(row);
      own.values.push_back(static_cast<float>(data.table.targets[0].numbers[row]) + error);
    }
  }
  const auto is = [](std::size_t candidate) { return Field(&Pick::candidate, candidate); };
  EXPECT_THAT(greedy_picks(data, candidates, 9, Repeats::no, 2), ElementsAre(is(1), is(2), is(0)));
  const std::vector<Pick> repeated = greedy_picks(data, candidates, 3, Repeats::allowed, 1);
  EXPECT_THAT(repeated, ElementsAre(is(1), is(2), is(1)));
  EXPECT_LT(repeated.back().loss, 1e-9);
}

TEST(Blend, QuickDealsEachUnscreenedFoldToOneSetting) {
  const TrainResult result = train(saddle(7500), briefly(Effort::automatic));
  EXPECT_EQ(result.settings.effort, Effort::quick);
  EXPECT_EQ(result.tried_settings, 6);
  EXPECT_EQ(result.model.members(), result.blend.size() + 4);
  EXPECT_EQ(result.held_out.rows.size(), 7500);
}

TEST(Blend, ThoroughKeepsAllTheFoldsOfTheChosenSettingsAlone) {
  const Dataset data = saddle(200);
  TrainOptions options = briefly(Effort::thorough);
  options.members = 2;
  const TrainResult result = train(data, options);
  EXPECT_EQ(result.tried_settings, 16);
  EXPECT_THAT(result.blend, testing::Each(Field(&BlendPart::networks, 2)));
  EXPECT_EQ(result.model.members(), 2 * result.blend.size());
  EXPECT_LE(result.blend.size(), 8);
  options.execution.threads = 1;
  EXPECT_EQ(train(data, options).model.predict(data).values, result.model.predict(data).values);
}

TEST(Blend, ANumberOfMembersAloneGivesJustSoMany) {
  TrainOptions options = briefly(Effort::automatic);
  for (const int members : {1, 3}) {
    options.members = members;
    EXPECT_EQ(train(saddle(200), options).model.members(), members);
  }
}

TEST(Blend, EachSettingTrainsTheSameNetworksAlone) {
  const Dataset data = saddle(400);
  const TrainResult result = train(data, briefly(Effort::quick));
  std::size_t first = 0;
  for (BlendPart part : result.blend) {
    part.settings.members = 5;
    EXPECT_EQ(Internals::fitted(train(data, part.settings).model).members.front().parameters,
              Internals::fitted(result.model).members.at(first).parameters);
    first += part.networks;
  }
  EXPECT_EQ(first, result.model.members());
}

TEST(Blend, EveryEpochIsReportedThoughFewAreScored) {
  TrainOptions options = briefly(Effort::thorough);
  options.hidden = {4};
  options.periodic = 1;
  options.epochs = 40;
  std::vector<int> kept;
  options.on_progress = [&](const Progress& progress) {
    if (progress.epoch_ended && progress.validation) kept.push_back(progress.kept_epoch);
  };
  train(saddle(2000), options);
  EXPECT_EQ(kept.size(), 40);
  EXPECT_TRUE(std::ranges::all_of(kept, [](int epoch) { return epoch == 1 || epoch % 4 == 0; }));
  EXPECT_GT(kept.back(), 1);
}

TEST(Blend, AllOfThoroughSharesOneLaunchOfTheBuiltInKernel) {
  namespace ensemble = cuda::ensemble;
  for (const std::size_t columns : {3, 40, 300}) {
    const ToyRows toy(static_cast<unsigned>(columns * 2000));
    const std::vector<float> targets(toy.features.begin(), toy.features.begin() + 4000);
    const Dataset dataset({.features = toy.features, .columns = columns, .targets = targets});
    const TrainOptions options = briefly(Effort::thorough);
    const TrainingData data(Internals::table(dataset), options);
    const RowSplit rows = split_rows(options, 5, 4000).front();
    std::vector<KernelGraph> graphs;
    for (int number = 0; number < usual_setting_count(options, data); ++number) {
      const MemberJob job = make_job(data, numbered_settings(options, data, 3200, number), rows, 0);
      graphs.insert(graphs.end(), 5, StepGraphs(job.network).training(job.training));
    }
    const ensemble::Layout layout = ensemble::lay_out(graphs, Precision::bf16, kH100);
    EXPECT_EQ(kernels_for(layout, 8000).training.text,
              ensemble::standard_kernels(layout.row_tiles_each).training.text);
  }
}

TEST(QuantileScaling, RisesThroughZeroAtTheMedianToTheNormalScores) {
  const auto scaled = [](const std::vector<double>& sorted, double value) {
    double sum = 0;
    for (const Ramp& ramp : quantile_ramps(sorted))
      sum += ramp.height * std::clamp((value - ramp.shift) * ramp.scale, 0.0, 1.0);
    return sum;
  };
  std::vector<double> skewed(2001);
  for (std::size_t i = 0; i < skewed.size(); ++i) skewed[i] = std::exp(static_cast<double>(i) / 200);
  // 84.1% of a normal distribution lies below 1, and 2.3% below -2.
  EXPECT_NEAR(scaled(skewed, skewed[1683]), 1, 0.03);
  EXPECT_NEAR(scaled(skewed, skewed[45]), -2, 0.03);
  expect_property(
      [&] {
        auto values = *rc::gen::container<std::vector<int>>(rc::gen::inRange(-5, 40));
        values.insert(values.end(), {-6, 41});
        std::ranges::sort(values);
        const std::vector<double> sorted(values.begin(), values.end());
        RC_ASSERT(scaled(sorted, sorted[sorted.size() / 2]) == 0);
        for (std::size_t i = 1; i < sorted.size(); ++i)
          RC_ASSERT(sorted[i] == sorted[i - 1] || scaled(sorted, sorted[i]) > scaled(sorted, sorted[i - 1]));
      },
      50);
}

}  // namespace
}  // namespace sprintnn::test
