// Members, folds and the search.
#include <algorithm>
#include <numeric>
#include <set>
#include <thread>

#include "model/internals.hpp"
#include "support/compare.hpp"
#include "support/temporary_folder.hpp"
#include "support/toy_data.hpp"
#include "train/splits.hpp"

namespace sprintnn::test {
namespace {

class Ensemble : public testing::Test {
 protected:
  ToyRows rows_{200};
  std::vector<float> targets_ = rows_.map([](float x, float y) { return 100 + x * y; });
  Dataset data_{{.features = rows_.features, .columns = 2, .targets = targets_, .borrow = true}};
  TrainOptions options_{
      .hidden = {16}, .dropout = 0.1, .epochs = 4, .members = 3, .execution = {.threads = 2}};
};

TEST_F(Ensemble, PredictsTheMeanAndSpreadOfItsMembersTrainedAlone) {
  options_.validation = 0;
  const TemporaryFolder folder;
  train(data_, options_).model.save(folder.path() / "all");
  const Predictions together = Model::load(folder.path() / "all").predict(data_);
  std::vector<double> alone;
  options_.members = 1;
  options_.execution.threads = 1;
  for (; options_.seed < 3; ++options_.seed) {
    const Model model = train(data_, options_).model;
    model.save(folder.path() / "one");
    EXPECT_EQ(read_model(folder.path() / "one").members.at(0).parameters,
              read_model(folder.path() / "all").members.at(options_.seed).parameters);
    alone.push_back(model.predict(data_).values.back());
  }
  EXPECT_NEAR(together.values.back(), spread_of(alone).mean, 1e-4);
  EXPECT_NEAR(together.spreads.back(), spread_of(alone).deviation * std::sqrt(1.5), 1e-4);
}

TEST_F(Ensemble, FoldsHoldOutEachRowOnceAndTrainOnTheRest) {
  constexpr Index kRows = 103;
  std::vector<int> held_out(kRows);
  for (const RowSplit& split : split_rows({}, 7, kRows)) {
    std::vector<int> used(kRows);
    for (Index i = 0; i < split.training.count; ++i) ++used.at(split.training[i]);
    for (Index i = 0; i < split.held_out.count; ++i) {
      ++used.at(split.held_out[i]);
      ++held_out.at(split.held_out[i]);
    }
    EXPECT_THAT(used, testing::Each(1));
  }
  EXPECT_THAT(held_out, testing::Each(1));
}

TEST_F(Ensemble, NoGroupIsOnBothSidesOfASplit) {
  std::vector<double> groups(200);
  for (unsigned row = 0; row < groups.size(); ++row) groups[row] = row * row % 37;
  const Dataset data({.features = rows_.features, .columns = 2, .targets = targets_, .groups = groups});
  for (const int members : {1, 3, 12}) {
    const SplitData split = split_data(TrainingData(Internals::table(data), options_), options_, members);
    ASSERT_EQ(std::ssize(split.splits), members);
    for (const auto& [training, held_out, chooses_epoch] : split.splits) {
      EXPECT_GT(held_out.count, 0);
      EXPECT_EQ(training.count + held_out.count, 200);
      std::set<double> unseen;
      for (Index i = 0; i < held_out.count; ++i) unseen.insert(groups[split.data.origin(held_out[i])]);
      for (Index i = 0; i < training.count; ++i)
        EXPECT_FALSE(unseen.contains(groups[split.data.origin(training[i])]));
    }
  }
}

TEST_F(Ensemble, HeldOutPredictionsNameTheCallersRows) {
  std::vector<double> times(200);
  std::iota(times.rbegin(), times.rend(), 0);
  std::vector<float> weights(200, 1);
  weights[0] = 0;
  const TrainResult result = train(Dataset({.features = rows_.features,
                                            .columns = 2,
                                            .targets = targets_,
                                            .weights = weights,
                                            .times = times}),
                                   options_);
  ASSERT_EQ(result.held_out.rows.size(), 40);
  double errors = 0;
  for (std::size_t i = 0; i < 40; ++i) {
    EXPECT_EQ(result.held_out.rows[i], i + 1);
    errors += std::abs(result.held_out.values.at(i) - targets_[i + 1]);
  }
  EXPECT_NEAR(errors / 40, result.validation.value().mae.value(), 1e-9);
  EXPECT_EQ(result.rows, 199);
}

TEST_F(Ensemble, TheOutOfFoldScoreIsNotFooledByMemorising) {
  for (unsigned row = 0; row < targets_.size(); ++row) targets_[row] = random_symmetric(9, row);
  const ToyRows wide(200 * 8);
  const Dataset noise({.features = wide.features, .columns = 16, .targets = targets_});
  const TrainResult result =
      train(noise, {.hidden = {64}, .learning_rate = 0.03, .epochs = 60, .members = 5});
  EXPECT_EQ(result.validation->rows, 200);
  EXPECT_LT(result.validation->r2.value(), 0);
  EXPECT_GT(result.model.evaluate(noise).r2, 0.7);
}

TEST_F(Ensemble, ProgressComesOnTheCallingThreadAndCanStopTheTraining) {
  const std::thread::id caller = std::this_thread::get_id();
  Progress last;
  options_.on_progress = [&](const Progress& progress) {
    EXPECT_EQ(std::this_thread::get_id(), caller);
    EXPECT_GE(progress.steps_done, last.steps_done);
    last = progress;
  };
  EXPECT_EQ(train(data_, options_).steps, last.steps_done);
  EXPECT_EQ(last.steps, last.steps_done);
  options_.epochs = 1000000;
  options_.on_progress = [](const Progress&) { throw std::domain_error("stop"); };
  EXPECT_THROW(train(data_, options_), std::domain_error);
}

TEST_F(Ensemble, ASearchRanksItsTrialsAndEachRepeatsAlone) {
  const SearchResult found = search(data_, {.trials = 6}, options_);
  ASSERT_EQ(found.leaderboard.size(), 6);
  EXPECT_TRUE(std::ranges::is_sorted(found.leaderboard, {},
                                     [](const Trial& trial) { return trial.validation->rmse; }));
  EXPECT_EQ(found.training.model.members(),
            3 * std::ranges::count(found.leaderboard, true, &Trial::in_model));
  const Trial& best = found.leaderboard.front();
  EXPECT_LE(found.training.validation->rmse.value(), best.validation->rmse.value());
  EXPECT_EQ(best.settings.hidden, options_.hidden);
  EXPECT_EQ(train(data_, best.settings).validation->rmse.value(), best.validation->rmse.value());
  EXPECT_EQ(search(data_, {.trials = 1000, .seconds = 1e-9}, options_).leaderboard.size(), 1);
}

TEST_F(Ensemble, ASearchOutlivesItsFirstTrial) {
  // So many copies of one column are too steep for SGD's usual rate, but not for half of it.
  constexpr int kCopies = 56;
  targets_ = rows_.map([](float x, float) { return x; });
  std::vector<float> copies;
  for (const float x : targets_) copies.insert(copies.end(), kCopies, x);
  const Dataset steep({.features = copies, .columns = kCopies, .targets = targets_});
  const TrainOptions options{
      .hidden = kNoHiddenLayers, .optimizer = Optimizer::sgd, .epochs = 10, .members = 3};
  EXPECT_THROW(train(steep, options), DivergenceError);
  const SearchResult found = search(steep, {.trials = 12}, options);
  EXPECT_EQ(std::ranges::count(found.leaderboard, 1, &Trial::number), 0);
  EXPECT_GT(found.training.validation->r2, 0.9);
}

TEST_F(Ensemble, ASearchFailsIfEveryTrialDiverges) {
  options_.learning_rate = 1e6;
  EXPECT_THAT([&] { search(data_, {.trials = 3}, options_); },
              fails_with<DivergenceError>("every trial", ".learning_rate"));
}

TEST_F(Ensemble, TheSettingsThatComeBackReferToNothingOfTheCallers) {
  const std::atomic<bool> stop = false;
  options_.stop = &stop;
  options_.on_note = [](const std::string&) {};
  const TrainOptions settings = train(data_, options_).settings;
  EXPECT_EQ(settings.stop, nullptr);
  EXPECT_FALSE(settings.on_note);
}

TEST_F(Ensemble, ClassWeightsSetTheOdds) {
  const std::vector<float> features(100);
  std::vector<std::string> labels(100, "common");
  std::fill_n(labels.begin(), 10, "rare");
  const Dataset data({.features = features, .columns = 1, .labels = labels});
  TrainOptions options{.hidden = kNoHiddenLayers, .learning_rate = 0.1, .epochs = 300, .batch = 100};
  const auto rare = [&] { return train(data, options).model.predict(data).values.at(1); };
  EXPECT_NEAR(rare(), 0.1, 0.01);
  options.balance_classes = true;
  EXPECT_NEAR(rare(), 0.5, 0.01);
  options.class_weights["rare"] = 3;
  EXPECT_NEAR(rare(), 0.75, 0.01);
  options.class_weights["absent"] = 1;
  EXPECT_THAT(rare, fails_with<DataError>("'absent'", "'common'"));
}

TEST_F(Ensemble, BorrowedFeaturesAreNotCopied) {
  EXPECT_EQ(Internals::table(data_).floats.data(), rows_.features.data());
}

}  // namespace
}  // namespace sprintnn::test
