// Members, folds, the search, and tables in memory.
#include <algorithm>
#include <numeric>
#include <set>
#include <thread>

#include "model/internals.hpp"
#include "model/row_errors.hpp"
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

TEST(RowErrors, GiveTheWeightedShareOfPairsInTheWrongOrder) {
  const TargetEncoding encoding{{"y"}, Link::softmax, {"no", "yes"}, {}};
  ScoredRows scored;
  EncodedTargets encoded;
  std::vector<float> weights;
  for (unsigned row = 0; row < 60; ++row) {
    const float probability = static_cast<float>(random_bits(1, row) % 9) / 8;
    scored.rows.push_back(row);
    scored.values.insert(scored.values.end(), {1 - probability, probability});
    encoded.classes.push_back(2 * probability + random_symmetric(2, row) > 1.3F ? 1 : 0);
    weights.push_back(1 + random_symmetric(3, row));
  }
  double wrong = 0;
  double pairs = 0;
  for (const Index yes : scored.rows) {
    for (const Index no : scored.rows) {
      if (encoded.classes[yes] <= encoded.classes[no]) continue;
      const float lead = scored.values[2 * yes + 1] - scored.values[2 * no + 1];
      const double weight = double{weights[yes]} * weights[no];
      wrong += lead < 0 ? weight : lead == 0 ? weight / 2 : 0;
      pairs += weight;
    }
  }
  EXPECT_NEAR(spread_of(row_errors(Metric::auc, encoding, {}, encoded, weights, scored)).mean, wrong / pairs,
              1e-12);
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
  EXPECT_LT(result.validation->r2, 0);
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
  EXPECT_LE(found.training.validation->rmse, best.validation->rmse);
  EXPECT_EQ(best.settings.hidden, options_.hidden);
  EXPECT_EQ(train(data_, best.settings).validation->rmse, best.validation->rmse);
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
              fails_with<DivergenceError>("every trial", "--lr"));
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

TEST(Columns, GiveTheModelThatTheirFileGives) {
  const std::vector<double> sizes{1.5, NAN, 3, 4};
  const std::vector<std::string> towns{"Paris", "unused", "Oslo", "?"};
  const std::vector<double> codes{0, 2, 3, 0};
  const std::vector<double> flags{1, 0, 0, 1};
  const std::vector<double> seconds{0, 86400, 129600, NAN};
  const std::vector<double> prices{1.5, 2.5, 3.5, 4.5};
  std::vector<Column> columns{{"size", ColumnKind::number, sizes},
                              {"town", ColumnKind::category, codes, towns},
                              {"new", ColumnKind::boolean, flags},
                              {"sold", ColumnKind::date, seconds},
                              {"price", ColumnKind::number, prices}};
  TemporaryFolder folder;
  const auto file =
      folder.write("data.csv",
                   "size,town,new,sold,price\n1.5,Paris,yes,1970-01-01,1.5\n,Oslo,no,1970-01-02,2.5\n"
                   "3,,no,1970-01-02 12:00,3.5\n4,Paris,yes,,4.5\n");
  const TrainOptions options{.hidden = {4}, .epochs = 3};
  const Model model = train(Dataset::load(columns), options).model;
  const Model from_file = train(Dataset::load(file), options).model;
  EXPECT_EQ(model.describe(), from_file.describe());
  EXPECT_EQ(Internals::fitted(model).members.at(0).parameters,
            Internals::fitted(from_file).members.at(0).parameters);

  std::ranges::reverse(columns);
  EXPECT_EQ(model.predict(model.read(columns)).values, model.predict(model.read(file)).values);
  const std::vector<double> beyond{0, 4, 0, 0};
  columns[3].values = beyond;
  EXPECT_THAT([&] { return model.read(columns); }, fails_with<DataError>("row 2", "'town'"));
}

TEST(Columns, CodesMatchWhetherTheyAreTextOrNumbers) {
  const std::vector<std::string> spellings{"007", "12", "x"};
  const std::vector<double> codes{0, 1, 2};
  const std::vector<Column> text{{"code", ColumnKind::category, codes, spellings},
                                 {"y", ColumnKind::number, codes}};
  const Model model = train(Dataset::load(text), {.hidden = {4}, .epochs = 3}).model;
  const std::vector<double> numbers{7, 12, 99};
  const Dataset data = model.read(std::vector<Column>{{"code", ColumnKind::number, numbers}});
  EXPECT_THAT(Internals::table(data).floats[2], -1);
  EXPECT_THAT(data.notes(), testing::ElementsAre(testing::HasSubstr("never seen '99'")));
  EXPECT_EQ(model.predict(data).values.at(0), model.predict(model.read(text)).values.at(0));
  EXPECT_EQ(model.predict(data).values.at(1), model.predict(model.read(text)).values.at(1));
}

TEST(Columns, TheHostsLocaleChangesNothing) {
  struct DecimalComma : std::numpunct<char> {
    [[nodiscard]] char do_decimal_point() const override { return ','; }
  };
  // The C library's locale is German only where that is installed; C++'s is in any case.
  const std::locale before = std::locale::global(std::locale(std::locale(), new DecimalComma));
  std::setlocale(LC_ALL, "de_DE.UTF-8");
  TemporaryFolder folder;
  const Dataset data = Dataset::load(folder.write("data.csv", "x,y\n0.5,0.5\n1.5e0,0.5\n"));
  train(data, {.hidden = {2}, .epochs = 1}).model.save(folder.path() / "model");
  EXPECT_THAT(data.describe(), testing::HasSubstr("0.5 to 1.5"));
  EXPECT_EQ(Model::load(folder.path() / "model").predict(data).values.at(0), 0.5);
  std::locale::global(before);
}

}  // namespace
}  // namespace sprintnn::test
