#include <fmt/ranges.h>

#include <cmath>

#include "data/cells.hpp"
#include "formats/table/csv_splitter.hpp"
#include "formats/table/table_file.hpp"
#include "sprintnn/error.hpp"
#include "support/compare.hpp"
#include "support/property.hpp"
#include "support/temporary_folder.hpp"

namespace sprintnn::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

Table read_text(std::string_view text, const LoadOptions& options = {}) {
  TemporaryFolder folder;
  const auto choose = [&](const Header& header, const std::string& source) {
    return roles_for_training(header, source, options);
  };
  return read_table(folder.write("data.csv", text), {choose, options.text}, {options.labels});
}

auto reading(const std::string& text, const LoadOptions& options = {}) {
  return [=] { read_text(text, options); };
}

std::vector<float> floats_of(const Table& table) { return {table.floats.begin(), table.floats.end()}; }

/// A header, and `line(row)` for each row.
template <class Line>
std::string lines_of(std::string text, int rows, Line line) {
  for (int row = 0; row < rows; ++row) text += "\n" + std::string(line(row));
  return text;
}

TEST(Csv, OrdinarySpellingsGiveTheSameTable) {
  for (const std::string_view text : {
           "a,b,kind\n1,2.5,cat\n-3,4000,dog\n",
           "\357\273\277a,b,kind\r\n1,2.5,cat\r\n\r\n,,\r\n-3,4000,dog",
           "a,b,kind\r1,2.5,cat\r-3,4000,dog\r",
           "\"a\";\"b\";\"kind\"\n\"1\";2.5;\"cat\"\n-3;4e3;dog\n",
           "a\tb\tkind\n+1\t2.50\tcat\n-3.\t4E+3\tdog\n",
           "\na , b , kind\n 1 , 2.5 , \"cat\" \n-3, 4000, dog\n",
           "a,b,kind,\n1,2.5,cat,\n-3,4000,dog,\n",
           "a,b,kind\n1,2.5,cat,\n-3,4000,dog,\n",
           ",a,b,kind\n0,1,2.5,cat\n1,-3,4000,dog\n",
           "\"a\" \"b\" \"kind\"\n\"r1\" 1 2.5 cat\n\"r2\" -3 4000 dog\n",
           "  a     b kind\n  1   2.5 cat\n -3\t4000 dog \n",
           "a|b|kind\n1|2.5|cat\n-3|4000|dog\n",
           "sep=;\na;b;kind\n1;2,5;cat\n-3;4.000;dog\n",
           "a;b;kind\n1;2,5 €;cat\n−3;4\u00a0000 €;dog\n",
           "a,b,kind\n100%,$2.5,cat\n(3),\"$4,000\",dog\n",
           "a,b,kind\n1 kg,2.5,cat\n-3 kg,4000,dog\n",
           "Pets, 2024\n\na,b,kind\n1,2.5,cat\n# checked\n-3,4000,dog\nTotal,4002.5,\n",
           "Pets,,\na,b,kind\nkg,cm,\n1,2.5,cat\n-3,4000,dog\n",
           "a,b,kind\n-,-,\n1,2.5,cat\n-3,4000,dog\n",
           "# made today\n# a,b,kind\n1,2.5,cat\n-3,4000,dog\n",
           "id,a,empty,b,kind\n7,1,,2.5,cat\n8,5,,5,?\n9,-3,NA,4000,dog\n",
       }) {
    SCOPED_TRACE(text);
    const Table table = read_text(text);
    EXPECT_THAT(table.header.names_of(table.roles.features), ElementsAre("a", "b"));
    EXPECT_THAT(floats_of(table), ElementsAre(1, 2.5, -3, 4000));
    EXPECT_THAT(table.targets.at(0).spellings, ElementsAre("cat", "dog"));
  }
}

TEST(Csv, TellsAHeaderFromData) {
  EXPECT_THAT(read_text("1,2,cat\n3,4,dog\n").header.names, IsEmpty());
  EXPECT_THAT(read_text("red,s,p\nblue,s,e\nred,t,p\n").header.names, IsEmpty());
  EXPECT_THAT(read_text("colour,y\nblue,e\nred,p\n").header.names, ElementsAre("colour", "y"));
  EXPECT_THAT(read_text("2019,2020,y\n3,4,5\n").header.names, ElementsAre("2019", "2020", "y"));
  EXPECT_THAT(read_text("0,1,2,3\n.5,.5,.5,1\n").header.names, ElementsAre("0", "1", "2", "3"));
  EXPECT_EQ(read_text("0,1,2,3\n.5,.5,.5,1\n", {.text = {.header = false}}).rows, 2);
  EXPECT_THAT(read_text("0,1,2\n5,5,1\n").notes, ElementsAre(HasSubstr("--header no")));
  EXPECT_EQ(read_text("7,5\n1,2\n", {.text = {.header = true}}).rows, 1);
  EXPECT_EQ(read_text("1,,,,a\n,,,2,b\n1,2,3,4,a\n").rows, 3);
}

TEST(Csv, ChoosesColumnsByNameNumberOrEnd) {
  const Table table = read_text("a,b,c_d,d,e,f\n1,2,3,4,5,6\n",
                                {.target = {"C D", "first", "2"}, .weight = "last", .drop = {"e"}});
  EXPECT_THAT(table.roles.targets, ElementsAre(2, 0, 1));
  EXPECT_THAT(floats_of(table), ElementsAre(4));
  EXPECT_THAT(table.weights, ElementsAre(6));
}

TEST(Csv, TypesItsColumns) {
  const Table table = read_text(
      "n,town,ok,day,zip,y\n1,Paris,TRUE,1970-01-03,20,1\n-,oslo,no,02/01/1970 "
      "12:00,3,2\n-99,Oslo,,13/01/1970,20,3\n"
      "2,Oslo,Yes,?,3,4\n",
      {.categorical = {"zip"}, .text = {.missing = {"-99"}}});
  EXPECT_THAT(table.types, ElementsAre(ColumnType{}, ColumnType{ColumnKind::category, {"Oslo", "Paris"}},
                                       ColumnType{ColumnKind::boolean}, ColumnType{ColumnKind::date},
                                       ColumnType{ColumnKind::category, {"3", "20"}}));
  EXPECT_EQ(fmt::format("{}", fmt::join(table.floats, " ")),
            "1 1 1 2 1 nan 0 0 1.5 0 nan 0 nan 12 1 2 0 1 nan 0");
  EXPECT_THAT(table.notes, ElementsAre(HasSubstr("'oslo' as 'Oslo'")));
  EXPECT_THAT(read_text("doors,y\n2,1\n# old\n4,1\n3,1\nmore,2\nmore,2\n").notes,
              ElementsAre(HasSubstr("line 6 has 'more'"), HasSubstr("1 comment")));
  EXPECT_THAT(read_text("x,y\n1,a\n2,A\n").targets.at(0).spellings, ElementsAre("A", "a"));
}

TEST(Csv, LeavesOutIdentifiersAndFreeTextUnlessAsked) {
  const std::string text = lines_of("UserId,day,key,remark,y", 30, [](int row) {
    return fmt::format("{0},{0},k{0},This is a long remark about customer number {1},{2}", row, row % 20,
                       row % 2);
  });
  const Table table = read_text(text);
  EXPECT_THAT(table.roles.features, ElementsAre(1));
  EXPECT_THAT(table.notes, ElementsAre(HasSubstr("'UserId'"), HasSubstr("'key'"), HasSubstr("free text")));
  EXPECT_THAT(read_text(text, {.categorical = {"key"}}).roles.features, ElementsAre(1, 2));
}

TEST(Csv, ErrorsNameThePlaceAndTheRemedy) {
  EXPECT_THAT(reading("a,b,y\n1,2,3\n\n1,oops,3\n1,4,3\n"),
              fails_with<DataError>("data.csv, line 4, column 2 ('b')", "'oops'", ".categorical"));
  EXPECT_THAT(
      reading(lines_of("a,y", 40, [](int row) { return row == 30 ? "1,x" : fmt::format("1,{}.5", row); })),
      fails_with<DataError>("line 32, column 2", "'x'"));
  EXPECT_THAT(reading("a;y\n1,234;1\n"), fails_with<DataError>("line 2, column 1", ".decimal_comma"));
  EXPECT_THAT(reading("a;y\n1,5;1\n2,5;1\n3.5;2\n"),
              fails_with<DataError>("line 4", "'3.5'", ".decimal_comma"));
  EXPECT_THAT(reading("a,y\n01/02/2024,1\n"), fails_with<DataError>("line 2", ".day_first"));
  EXPECT_THAT(reading("a,y\n1,2\n1e60,3\n"), fails_with<DataError>("line 3", "finite"));
  EXPECT_THAT(reading("a,b,y\n1,2,3\n1,2\n"), fails_with<DataError>("line 3", "2 cells"));
  EXPECT_THAT(reading("1,2\n1,2,3\n1,2,3\n"), fails_with<DataError>("line 1", "2 cells"));
  EXPECT_THAT(reading("a,y\n1,2\n1,\"2\n"), fails_with<DataError>("line 3", "never closed"));
  EXPECT_THAT(reading("a,y\n1,2\n", {.target = {"z"}}), fails_with<DataError>("no column 'z'", "'a', 'y'"));
  EXPECT_THAT(reading("a,w,y\n1,-1,2\n", {.weight = "w"}), fails_with<DataError>("row 1", "0 or more"));
  EXPECT_THAT(reading("a,w,y\n1,,2\n", {.weight = "w"}), fails_with<DataError>("line 2", "missing"));
  EXPECT_THAT(reading("a,y\né,1\nx\xe9,2\n"), fails_with<DataError>("'x'", "UTF-8"));
  EXPECT_THAT(reading("1 1:2\n0 1:x\n"), fails_with<DataError>("line 2", "'1:x'"));
  EXPECT_THAT(reading("a,y\n"), fails_with<DataError>("no rows"));
  EXPECT_THAT(reading(""), fails_with<DataError>("empty"));
}

TEST(Csv, FlagsSettleWhatIsInDoubt) {
  for (const bool second : {false, true}) {
    const Table table =
        read_text("a;b;y\n1,234;01/02/1970;1\n", {.text = {.decimal_comma = second, .day_first = second}});
    EXPECT_THAT(floats_of(table), ElementsAre(second ? 1.234F : 1234, second ? 31 : 1));
  }
}

TEST(Csv, ALongFileReadsTheSameOnAnyNumberOfThreads) {
  constexpr int kRows = 60000;
  // Quoted line ends and two-byte characters straddle the pieces; a category and a column start late.
  const std::string text = lines_of("n,word,late,y", kRows, [](int row) {
    return fmt::format("{},\"{}, ünd\n\"\"so on\"\" and so forth and on\",{},{}\r", row,
                       row < kRows - 1 ? 'b' + row % 3 : 0, row < kRows - 9 ? "" : "1970-01-02", row % 2);
  });
  const Table table = read_text(text, {.text = {.threads = 3}});
  ASSERT_EQ(table.rows, kRows);
  EXPECT_EQ(table.types.at(1).categories.size(), 4);
  EXPECT_EQ(table.types.at(2).kind, ColumnKind::date);
  EXPECT_THAT(std::vector(table.floats.end() - 3, table.floats.end()), ElementsAre(kRows - 1, 0, 1));
  EXPECT_TRUE(std::ranges::equal(std::as_bytes(table.floats),
                                 std::as_bytes(read_text(text, {.text = {.threads = 1}}).floats)));
  EXPECT_THAT(reading(text + "\nx,a,,1"),
              fails_with<DataError>(fmt::format("line {}, column 1", 2 * kRows + 2)));
}

TEST(Cells, ThePlainPathAgreesWithTheGeneralOneOrDeclines) {
  expect_property(
      [] {
        const auto cell = *rc::gen::container<std::string>(
            *rc::gen::inRange<std::size_t>(1, 18),
            rc::gen::elementOf(std::string("01234567890123456789012345678999.,-e:/")));
        for (const bool comma : {false, true}) {
          const double plain = parse_plain_number(cell, comma ? ',' : '.');
          RC_ASSERT(!std::isfinite(plain) || parse_written_number(cell, comma) == plain);
        }
        RC_ASSERT(!parse_number(cell) || parse_number(cell) == parse_plain_number(cell, '.'));
      },
      3000);
}

TEST(Cells, DatesInManySpellings) {
  for (const char* text : {"2024-01-31",
                           "2024/1/31",
                           "31.01.2024",
                           "31/1/24",
                           "31 Jan 2024",
                           "31-JAN-24",
                           "January 31, 2024",
                           "Wed, 31 Jan 2024 00:00:00 GMT",
                           "2024-01-31T00:00:00.000Z",
                           "2024-01-31 12:00 AM",
                           "2024-01-31T05:30+05:30",
                           "2024-01-30 4:00:00 PM -0800",
                           "Wednesday 31. Janu. 2024",
                           "2024-Jan-31",
                           "Jan 31 24",
                           "2024-01-30 24:00",
                           "2024-01-31 0:00.0",
                           "2024-01-31 00:00:00.000000000001",
                           "2024-01-31 02:00:00,000+02",
                           "2024-01-31T00:00:00.0000001 UTC"}) {
    EXPECT_NEAR(parse_date(text, true).value_or(WrittenDate()).days, 19753, 1e-9) << text;
  }
  for (const char* text :
       {"2023-02-29", "1.2.10", "10-20", "May", "2024-01-31 later", "1 2 2024", "3 Marketing 2024",
        "1/2-2024", "12:5", "25:00", "12:30 x", "12:61", "10:00-x1:00", "10:00-1x00", "10:00-"})
    EXPECT_FALSE(parse_date(text, true)) << text;
}

TEST(Cells, ThousandsComeInThrees) {
  EXPECT_EQ(parse_written_number("12,34,567.5", false), 1234567.5);
  EXPECT_EQ(parse_written_number("1'234,5-", true), -1234.5);
  for (const char* text : {"1,23", "0,123", "1234,567", "1,,234", "1.2,345", "--1", "$", "1 2"})
    EXPECT_FALSE(parse_written_number(text, false)) << text;
}

TEST(Csv, WhatWeWriteReadsBack) {
  expect_property([] {
    const std::string label =
        "x" + *rc::gen::container<std::string>(rc::gen::elementOf(std::string("a ,;\"\n\t'"))) + "x";
    RC_ASSERT(read_text("a,y\n1," + csv_cell(label) + "\n").targets.at(0).spelling(0) == label);
  });
}

TEST(Csv, AnyTextGivesATableOrADataError) {
  expect_property(
      [] {
        const auto text =
            *rc::gen::container<std::string>(rc::gen::elementOf(std::string("111a.,,;\"\n\n\r -#:\t\xe9")));
        try {
          const Table table = read_text(text);
          RC_ASSERT(std::ssize(table.floats) == table.rows * table.features());
        } catch (const DataError& error) {
          RC_ASSERT(std::string_view(error.what()).find("data.csv") != std::string_view::npos);
        }
      },
      1000);
}

TEST(Csv, AFormulaStaysText) {
  EXPECT_EQ(csv_cell("=1+1"), "'=1+1");
  EXPECT_EQ(csv_cell("-1"), "-1");
  EXPECT_EQ(csv_cell("+"), "+");
}

}  // namespace
}  // namespace sprintnn::test
