#include "formats/table/csv_rows.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/text.hpp"

namespace sprintnn {
namespace {

std::string record_problem(const CsvSplitter& record, const CsvRowRules& rules) {
  const auto escapes = [&](char c) {
    return record.record().find(std::string{'\\', c}) != std::string_view::npos;
  };
  if (escapes('"') || (record.problem() == nullptr && escapes(rules.layout.separator))) {
    return "it has backslash escapes, which are not read; save the file with such cells in quotes, and any "
           "quote inside them doubled";
  }
  if (record.problem() != nullptr) return record.problem();
  const Index cells = std::ssize(record.cells());
  const auto columns = static_cast<Index>(rules.layout.columns);
  if (rules.numbers_only)
    return fmt::format("it has {} entries, but the other rows have {}; make the rows equally long", cells,
                       columns);
  return fmt::format(
      "it has {}, but the table has {}; remove any note, quote cells that hold the separator, or name that "
      "with --separator",
      count_of(cells, "cell"), count_of(columns, "column"));
}

/// A quote that is left open, until another closes it in the same column, encloses each row's separators.
bool holds_whole_rows(std::string_view cell, const CsvLayout& layout) {
  const Index lines = std::ranges::count(cell, '\n');
  const auto in_row = static_cast<Index>(layout.columns) - 1;
  if (lines == 0 || in_row == 0 || layout.separator == ' ') return lines > 0;
  const Index rows = std::ranges::count(cell, layout.separator) / in_row;
  // Lines may be blank, or end in a separator.
  return 2 * rows >= lines && rows <= 2 * lines && (in_row > 1 || rows == lines);
}

}  // namespace

bool CsvRowRules::skips(const CsvSplitter& record) const {
  if (!numbers_only) return record.is_comment(layout.columns);
  return record.is_empty_row() || record.is_comment(layout.columns) ||
         (record.record().starts_with('#') && !is_missing(record.cells().front()));
}

void CsvPiece::parse(std::string_view text, const CsvRowRules& rules) {
  comments = 0;
  values.clear();
  kept.clear();
  deferred.clear();
  swallowed_rows.reset();
  const CsvLayout& layout = rules.layout;
  CsvSplitter& splitter = splitter_.emplace(text, layout.separator);
  while (!fault && splitter.next()) {
    const Cells& cells = splitter.cells();
    if (rules.skips(splitter)) {
      comments += splitter.is_empty_row() ? 0 : 1;
    } else if (splitter.is_empty_row()) {
      parse_row(Cells(layout.columns), rules);
    } else if (splitter.problem() != nullptr || !layout.fits(cells)) {
      fault = {span(), nullptr, record_problem(splitter, rules)};
    } else {
      const auto is_suspect = [&](std::string_view cell) { return holds_whole_rows(cell, layout); };
      if (splitter.inner_lines() > 0 && !swallowed_rows && std::ranges::any_of(cells, is_suspect))
        swallowed_rows = span();
      parse_row(cells, rules);
    }
  }
}

void CsvPiece::parse_row(const Cells& cells, const CsvRowRules& rules) {
  const Fields& fields = rules.fields;
  const std::size_t start = values.size();
  const Index line = splitter_->lines_before();
  const std::size_t width = fields.size();
  values.resize(start + width, NAN);
  for (const int column : rules.kept_columns) kept.push_back(cells[column]);
  // A row without its target will be left out, so nothing else in it can be wrong.
  const Field* absent = nullptr;
  for (std::size_t end = width; end > 0 && fields[end - 1].role != Field::Role::feature; --end) {
    if (const Field& field = fields[end - 1]; fields.is_missing(field, cells[field.column])) absent = &field;
  }
  if (absent != nullptr && absent->role != Field::Role::target)
    fault = {{line, line}, absent, "the value is missing; fill it in, or remove the row"};
  if (absent != nullptr) return;
  for (std::size_t i = 0; i < width; ++i) {
    const std::string_view cell = cells[fields[i].column];
    values[start + i] = fields.read(fields[i], cell);
    if (values[start + i] == Fields::kDeclined) deferred.push_back({{cell, line}, i, start + i});
  }
}

}  // namespace sprintnn
