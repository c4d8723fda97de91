#include "io/csv_records.hpp"
#include "io/table_file.hpp"
#include "sprintnn/error.hpp"
#include "support/compare.hpp"
#include "support/property.hpp"
#include "support/temporary_folder.hpp"

namespace sprintnn::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

Table read_text(std::string_view text, const LoadOptions& options = {}) {
  TemporaryFolder folder;
  const auto choose = [&](const Header& header, const std::string& source) {
    return roles_for_training(header, source, options);
  };
  return read_table(folder.write("data.csv", text), choose, options.labels);
}

auto reading(std::string_view text, const LoadOptions& options = {}) {
  return [=] { read_text(text, options); };
}

TEST(Csv, OrdinarySpellingsGiveTheSameTable) {
  for (const std::string_view text : {
           "a,b,kind\n1,2.5,cat\n-3,400,dog\n",
           "\357\273\277a,b,kind\r\n1,2.5,cat\r\n\r\n,,\r\n-3,400,dog",
           "a,b,kind\r1,2.5,cat\r-3,400,dog\r",
           "\"a\";\"b\";\"kind\"\n\"1\";2.5;\"cat\"\n-3;4e2;dog\n",
           "a\tb\tkind\n+1\t2.50\tcat\n-3.\t4E+2\tdog\n",
           "\na , b , kind\n 1 , 2.5 , \"cat\" \n-3, 400, dog\n",
           "a,b,kind,\n1,2.5,cat,\n-3,400,dog,\n",
           ",a,b,kind\n0,1,2.5,cat\n1,-3,400,dog\n",
       }) {
    SCOPED_TRACE(text);
    const Table table = read_text(text);
    EXPECT_THAT(table.header.names_of(table.roles.features), ElementsAre("a", "b"));
    EXPECT_THAT(table.floats, ElementsAre(1, 2.5, -3, 400));
    EXPECT_THAT(table.targets.at(0).cells, ElementsAre("cat", "dog"));
  }
}

TEST(Csv, TellsAHeaderFromData) {
  EXPECT_THAT(read_text("1,2,cat\n3,4,dog\n").header.names, IsEmpty());
  EXPECT_THAT(read_text("2019,2020,y\n3,4,5\n").header.names, ElementsAre("2019", "2020", "y"));
  EXPECT_THAT(read_text("0,1,2,3\n.5,.5,.5,1\n").header.names, ElementsAre("0", "1", "2", "3"));
}

TEST(Csv, ChoosesColumnsByNameNumberOrEnd) {
  const Table table = read_text("a,b,c,d,e\n1,2,3,4,5\n", {.target = {"c", "first", "2"}, .weight = "last"});
  EXPECT_THAT(table.roles.targets, ElementsAre(2, 0, 1));
  EXPECT_THAT(table.floats, ElementsAre(4));
  EXPECT_THAT(table.weights, ElementsAre(5));
}

TEST(Csv, ErrorsNameThePlaceAndTheRemedy) {
  EXPECT_THAT(reading("a,b,y\n1,2,3\n\n1,oops,3\n"),
              fails_with<DataError>("data.csv, line 4, column 2 ('b')", "'oops'", "--target"));
  EXPECT_THAT(reading("1,NA,3\n1,2,3\n"), fails_with<DataError>("line 1, column 2", "missing"));
  EXPECT_THAT(reading("a,y\n1,2\n3,\n"), fails_with<DataError>("line 3", "missing"));
  EXPECT_THAT(reading("a,y\n1,2\n1e60,3\n"), fails_with<DataError>("row 2", "finite"));
  EXPECT_THAT(reading("a,b,y\n1,2,3\n1,2\n"), fails_with<DataError>("line 3", "2 cell"));
  EXPECT_THAT(reading("a,y\n1,2\n1,\"2\n"), fails_with<DataError>("line 3", "never closed"));
  EXPECT_THAT(reading("a,a,y\n1,2,3\n"), fails_with<DataError>("column 2 ('a')", "rename"));
  EXPECT_THAT(reading("a,y\n1,2\n", {.target = {"z"}}), fails_with<DataError>("no column 'z'", "'a', 'y'"));
  EXPECT_THAT(reading("a,w,y\n1,-1,2\n", {.weight = "w"}), fails_with<DataError>("row 1", "0 or more"));
  EXPECT_THAT(reading("a,y\n"), fails_with<DataError>("no rows"));
  EXPECT_THAT(reading(""), fails_with<DataError>("empty"));
}

TEST(Csv, WhatWeWriteReadsBack) {
  expect_property([] {
    const std::string label =
        "x" + *rc::gen::container<std::string>(rc::gen::elementOf(std::string("a ,;\"\n\t'"))) + "x";
    RC_ASSERT(read_text("a,y\n1," + csv_cell(label) + "\n").targets.at(0).cells.at(0) == label);
  });
}

TEST(Csv, AnyTextGivesATableOrADataError) {
  expect_property(
      [] {
        const auto text =
            *rc::gen::container<std::string>(rc::gen::elementOf(std::string("11a.,,;\"\n\r -")));
        try {
          const Table table = read_text(text);
          RC_ASSERT(std::ssize(table.floats) == table.rows * table.features());
        } catch (const DataError& error) {
          RC_ASSERT(std::string_view(error.what()).find("data.csv") != std::string_view::npos);
        }
      },
      500);
}

TEST(Csv, AFormulaStaysText) {
  EXPECT_EQ(csv_cell("=1+1"), "'=1+1");
  EXPECT_EQ(csv_cell("-1"), "-1");
  EXPECT_EQ(csv_cell("+"), "+");
}

}  // namespace
}  // namespace sprintnn::test
