// Tables in memory.
#include <algorithm>
#include <clocale>
#include <locale>

#include "model/internals.hpp"
#include "sprintnn/sprintnn.hpp"
#include "support/compare.hpp"
#include "support/temporary_folder.hpp"

namespace sprintnn::test {
namespace {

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
