// A model reads new rows as it read its training rows. These tests use the C++ classes.
#include <fmt/format.h>

#include <cmath>

#include "data/offsets.hpp"
#include "sprintnn/sprintnn.hpp"
#include "support/compare.hpp"
#include "support/property.hpp"
#include "support/temporary_folder.hpp"

namespace sprintnn::test {
namespace {

const TrainOptions kSmallNetwork{.hidden = {16}, .learning_rate = 0.02, .execution = {.threads = 1}};

template <class Value>
std::vector<double> sixty_steps(Value value) {
  std::vector<double> values(300);
  for (std::size_t row = 0; row < values.size(); ++row) values[row] = value(static_cast<double>(row % 60));
  return values;
}

TEST(FittedReading, OffsetsKeepTheDigitsOfFeaturesAndTargetsInEveryWayOfPredicting) {
  const std::vector<double> seconds = sixty_steps([](double step) { return 1.7e9 + step; });
  const std::vector<double> target = sixty_steps([](double step) { return 1e9 + step / 6; });
  const std::vector<Column> columns{{"at", ColumnKind::number, seconds}, {"y", ColumnKind::number, target}};
  const Dataset data = Dataset::load(columns);
  TemporaryFolder folder;
  train(data, kSmallNetwork).model.save(folder.path() / "model");
  const Model model = Model::load(folder.path() / "model");
  EXPECT_GT(model.evaluate(data).r2, 0.99);
  const Predictions predictions = model.predict(model.read(columns));
  EXPECT_THAT(predictions.values_float64, testing::Pointwise(testing::DoubleNear(0.3), target));
  EXPECT_EQ(predictions.values.front(), 1e9F);

  // Loaded on their own, these rows have another offset.
  const std::vector<Column> later{{"at", ColumnKind::number, std::span(seconds).subspan(50, 10)},
                                  {"y", ColumnKind::number, std::span(target).subspan(50, 10)}};
  EXPECT_EQ(model.predict(Dataset::load(later)).values_float64.at(3), predictions.values_float64.at(53));

  Predictor predictor(model);
  EXPECT_NEAR(predictor.predict_float64(std::span(seconds).subspan(42, 1))[0], predictions.values_float64[42],
              1e-4);
  const std::array row{1.7e9F};
  EXPECT_EQ(predictor.predict(row)[0], 1e9F);
  EXPECT_EQ(model.predict(Dataset({.features = row, .columns = 1})).values_float64.at(0),
            predictions.values_float64[0]);
}

TEST(FittedReading, TakingAnOffsetAwayGivesThePlainFloats) {
  expect_property([] {
    const auto kind = *rc::gen::element(ColumnKind::number, ColumnKind::date);
    const double offset = *rc::gen::inRange(19000, 21000);
    std::vector<float> stored;
    std::vector<float> plain;
    for (int row = 0; row < 2000; ++row) {
      const double value = offset + 300 * std::sin(row + offset);
      stored.push_back(stored_value(kind, value, offset));
      plain.push_back(stored_value(kind, value, 0));
    }
    change_offset({stored}, kind, offset, 0);
    RC_ASSERT(stored == plain);
  });
}

TEST(FittedReading, AMissingNumberIsMissingInColumnsArraysAndSingleRows) {
  const std::vector<double> x = sixty_steps([](double step) { return step < 9 ? 9999 : step; });
  const std::vector<double> y = sixty_steps([](double step) { return step + 0.5; });
  const std::vector<Column> columns{{"x", ColumnKind::number, x}, {"y", ColumnKind::number, y}};
  const Model model = train(Dataset::load(columns, {.text = {.missing = {"9999"}}}), kSmallNetwork).model;
  const std::array<float, 2> rows{NAN, 9999};
  const std::vector<float> predicted = model.predict(Dataset({.features = rows, .columns = 1})).values;
  EXPECT_NEAR(predicted[0], 4.5, 1);
  EXPECT_EQ(predicted[1], predicted[0]);
  EXPECT_EQ(model.predict(model.read(columns)).values.front(), predicted[0]);
  EXPECT_NEAR(Predictor(model).predict(std::span(rows).last(1))[0], predicted[0], 1e-4);
  EXPECT_NE(model.predict(model.read(columns, {.text = {.missing = {"-1"}}})).values.front(), predicted[0]);
}

TEST(FittedReading, TextIsParsedAndACategoryIsExact) {
  const std::vector<double> codes{0, 1, 2, 0, 1, 2};
  const std::vector<std::string> prices{"1,5 €", "20 €", "?"};
  const std::vector<std::string> ratings{"Aaa", "AAA", "NA"};
  const std::vector<Column> columns{{"price", ColumnKind::text, codes, prices},
                                    {"rating", ColumnKind::category, codes, ratings},
                                    {"kind", ColumnKind::category, codes, ratings}};
  const Dataset data = Dataset::load(columns);
  EXPECT_THAT(data.describe(), testing::HasSubstr("1.5 to 20"));
  const Model model = train(data, kSmallNetwork).model;
  EXPECT_THAT(model.classes(), testing::UnorderedElementsAreArray(ratings));
  EXPECT_EQ(model.evaluate(model.read(columns, {.targets = true})).accuracy, 1);
  const Predictor predictor(model);
  EXPECT_NE(predictor.code(1, "Aaa"), predictor.code(1, "AAA"));
  EXPECT_EQ(predictor.code(1, "aaa"), -1);
}

TEST(FittedReading, AModelTakesItsOwnTableThoughRowsOfWeightZeroWereLeftOut) {
  TemporaryFolder folder;
  std::string text = "town,w,y\nBath,0,99999999\n";
  for (int row = 0; row < 40; ++row) text += row % 2 == 0 ? "Oslo,1,0.5\n" : "York,1,1.5\n";
  const Dataset data = Dataset::load(folder.write("data.csv", text), {.weight = "w"});
  const std::vector<float> predicted = train(data, kSmallNetwork).model.predict(data).values;
  ASSERT_EQ(predicted.size(), 41);
  EXPECT_NEAR(predicted[1], 0.5, 0.05);
  EXPECT_NEAR(predicted[2], 1.5, 0.05);
}

TEST(FittedReading, AFileStreamsInPartsThatMakeTheWhole) {
  TemporaryFolder folder;
  const Model model =
      train(Dataset::load(folder.write("few.csv", "x,y\n1,1.5\n2,2.5\n3,3.5\n")), kSmallNetwork).model;
  std::string text = "y,x,id";
  for (int row = 0; row < 70000; ++row)
    text += fmt::format("\n{},{},{}", row % 7, row == 69000 ? "" : std::to_string(row % 5), row);
  const std::filesystem::path path = folder.write("many.csv", text);
  std::vector<float> values;
  std::vector<std::string> notes;
  int parts = 0;
  const auto take = [&](const Predictions& part) {
    EXPECT_EQ(part.kept.at(0), std::to_string(values.size()));
    values.insert(values.end(), part.values.begin(), part.values.end());
    ++parts;
  };
  model.predict_file(path, take,
                     {.keep = {"id"}, .on_note = [&](const std::string& note) { notes.push_back(note); }});
  const Dataset whole = model.read(path, {.targets = true});
  EXPECT_GT(parts, 1);
  EXPECT_EQ(values, model.predict(whole).values);
  EXPECT_EQ(notes, whole.notes());
  EXPECT_THAT(notes, testing::ElementsAre(testing::HasSubstr("missing in 1 of 70000 rows")));
  EXPECT_EQ(model.evaluate_file(path).r2.value(), model.evaluate(whole).r2.value());
  EXPECT_THAT([&] { return model.evaluate_file(path, {.read = {.refuse_gaps = true}}); },
              fails_with<DataError>("row 69001", "'x'"));
}

}  // namespace
}  // namespace sprintnn::test
