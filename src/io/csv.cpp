#include "io/csv.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "io/csv_records.hpp"

namespace sprintnn {
namespace {

using Cells = std::span<const std::string_view>;

bool is_missing(std::string_view cell) {
  constexpr std::array kSpellings{"", "?", "NA", "N/A", "n/a", "#N/A", "nan", "NaN", "NAN", "null", "NULL"};
  return std::ranges::find(kSpellings, cell) != kSpellings.end();
}

/// A header has a word above a number, or is the count 0, 1, 2 … that data frames give nameless columns.
/// Above nothing, it is all words.
bool is_header(Cells first, Cells second) {
  if (second.empty())
    return std::ranges::none_of(first, [](auto cell) { return parse_number(cell).has_value(); });
  int counted = 0;
  bool counts = true;
  for (std::size_t i = 0; i < std::min(first.size(), second.size()); ++i) {
    if (parse_number(first[i])) {
      counts = counts && first[i] == std::to_string(counted++);
    } else if (!is_missing(first[i]) && parse_number(second[i])) {
      return true;
    }
  }
  return counts && (counted >= 3 || (counted == 0 && first.size() > 1));
}

class TableBuilder {
 public:
  TableBuilder(const std::string& source, Cells first, bool has_header, const RoleChooser& choose_roles) {
    table_.source = source;
    table_.format = "CSV";
    table_.header.columns = static_cast<int>(first.size());
    if (has_header) table_.header.names.assign(first.begin(), first.end());
    std::set<std::string_view> seen;
    for (int column = 0; column < std::ssize(table_.header.names); ++column) {
      if (seen.insert(first[column]).second) continue;
      fail<DataError>("{}, header: {} repeats an earlier name; rename it", source,
                      table_.header.describe(column));
    }
    table_.roles = choose_roles(table_.header, source);
    for (const int column : table_.roles.targets) table_.targets.push_back({table_.header.name(column)});
  }

  void add(Cells cells, Index line) {
    if (std::ssize(cells) != table_.header.columns) {
      fail<DataError>(
          "{}, line {}: it has {} cell(s), but the first line has {}; remove any title or note, and quote "
          "cells that hold the separator",
          table_.source, line, cells.size(), table_.header.columns);
    }
    for (const int column : table_.roles.features) table_.floats.push_back(number(cells, column, line));
    if (table_.roles.weight) table_.weights.push_back(number(cells, *table_.roles.weight, line));
    for (std::size_t i = 0; i < table_.targets.size(); ++i) {
      const int column = table_.roles.targets[i];
      if (is_missing(cells[column])) fail_cell(cells, column, line);
      table_.targets[i].cells.emplace_back(cells[column]);
    }
    ++table_.rows;
  }

  Table finish() && {
    for (TargetColumn& target : table_.targets) target.parse_cells();
    return std::move(table_);
  }

 private:
  [[nodiscard]] float number(Cells cells, int column, Index line) const {
    const std::optional<double> value = parse_number(cells[column]);
    if (!value) fail_cell(cells, column, line);
    return static_cast<float>(*value);
  }

  [[noreturn]] void fail_cell(Cells cells, int column, Index line) const {
    fail<DataError>("{}, line {}, {}: {} {}", table_.source, line, table_.header.describe(column),
                    in_quotes(cells[column]),
                    is_missing(cells[column])
                        ? "is a missing value; fill it in, or remove the row"
                        : "is not a number; write features like 1234.5, or name this column with --target");
  }

  Table table_;
};

}  // namespace

Table read_csv(InputStream& stream, const RoleChooser& choose_roles) {
  CsvRecords records(stream);
  if (!records.next())
    fail<DataError>("{}: the file is empty; check that this is the right one", stream.name());
  const std::vector<std::string> first_text(records.cells().begin(), records.cells().end());
  const std::vector<std::string_view> first(first_text.begin(), first_text.end());
  const Index first_line = records.line();

  bool more = records.next();
  const bool has_header = is_header(first, more ? Cells(records.cells()) : Cells());
  TableBuilder builder(stream.name(), first, has_header, choose_roles);
  if (!has_header) builder.add(first, first_line);
  for (; more; more = records.next()) builder.add(records.cells(), records.line());
  return std::move(builder).finish();
}

}  // namespace sprintnn
