#include "formats/table/csv_layout.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "data/cells.hpp"
#include "data/survey.hpp"
#include "formats/table/csv_header.hpp"
#include "formats/table/csv_opening.hpp"
#include "formats/table/csv_tail.hpp"

namespace sprintnn {
namespace {

/// A header that does not make a row: NumPy's, in a comment, or R's, which leaves out the rows' names.
std::vector<std::string> irregular_header(const CsvOpening& opening, std::size_t first_row,
                                          const CsvLayout& layout) {
  const std::string_view line =
      first_row > 0
          ? opening.records[first_row - 1].text
          : opening.comment.substr(std::min(opening.comment.find_first_not_of("# "), opening.comment.size()));
  CsvSplitter splitter(line, layout.separator);
  if (layout.columns < 2 || !splitter.next() || std::ranges::any_of(splitter.cells(), is_value)) return {};
  std::vector<std::string> names(splitter.cells().begin(), splitter.cells().end());
  if (first_row > 0 && names.size() > 1 && (layout.separator != ' ' || line.starts_with('"')))
    names.emplace(names.begin());
  return names.size() == layout.columns && filled_cells(splitter.cells()) + 1 >= layout.columns
             ? names
             : std::vector<std::string>();
}

/// Excel's "sep=;" line.
char take_separator_line(TextStream& text) {
  const std::string_view start = text.peek(7);
  if (!start.starts_with("sep=") || start.find_first_of("\r\n") != 5) return 0;
  const char separator = start[4];
  text.skip(5);
  return separator;
}

void refuse_arff(std::string_view start, const std::string& name) {
  for (CsvSplitter lines(start, kNoSeparator); lines.next();) {
    const std::string_view line = trim(lines.record());
    if (line.starts_with('%')) continue;
    if (!is_one_of(trim(line.substr(0, 10)), {"@relation"})) return;
    fail<DataError>("{}: it is ARFF; save the table as CSV, with the attributes' names as its header", name);
  }
}

std::vector<std::string> names_in(const Cells& cells, std::size_t columns) {
  std::vector<std::string> names(cells.begin(), cells.end());
  names.resize(columns);
  for (std::size_t column = 1; column < columns; ++column) {
    if (names[column].empty()) names[column] = fmt::format("column {}", column + 1);
  }
  return names;
}

/// The record that holds all of a model's names, above the first that is plainly data.
std::optional<std::size_t> find_named_header(const CsvOpening& opening, const CsvHints& hints) {
  for (std::size_t index = 0; !hints.name_keys.empty() && index < opening.records.size(); ++index) {
    const Cells& cells = opening.records[index].cells;
    std::vector<std::string> names = names_in(cells, cells.size());
    number_repeats(names);
    std::unordered_set<std::string> found;
    for (const std::string& name : names) {
      if (std::string key = name_key(name); hints.name_keys.contains(key)) found.insert(std::move(key));
    }
    if (found.size() == hints.name_keys.size()) return index;
    if (2 * std::ranges::count_if(cells, is_value) > std::ssize(cells) ||
        (cells.size() == 1 && hints.knows(cells[0])))
      break;
  }
  return std::nullopt;
}

/// Whether each line is one number with a decimal comma at most, below any header of one word.
bool is_lone_number_column(std::string_view start) {
  const CsvOpening lines(start, kNoSeparator);
  return std::ranges::all_of(lines.records, [&](const CsvRecord& line) {
    if (line.cells.size() != 1) return false;
    const bool may_be_header =
        &line == lines.records.data() && line.text.find_first_of(kSeparators) == std::string_view::npos;
    const std::string_view number = without_unit(line.cells[0], unit_in(line.cells[0]));
    return may_be_header || is_missing_value(number) ||
           (parse_written_number(number, true) && number.find(' ') == std::string_view::npos);
  });
}

char separator_for(std::string_view start, const TextOptions& options, const CsvHints& hints) {
  if (!hints.name_keys.empty() && options.header != false) {
    const CsvOpening lines(start, kNoSeparator);
    if (const std::optional<std::size_t> header = find_named_header(lines, hints)) {
      // The model's one column is all that there is, unless a separator ends the rows.
      for (const CsvRecord& line : std::span(lines.records).subspan(*header + 1)) {
        if (line.text.ends_with(',') || line.text.ends_with(';')) return line.text.back();
      }
      return kNoSeparator;
    }
    for (const char separator : kSeparators) {
      const CsvOpening opening(start, separator);
      if (find_named_header(opening, hints) && (separator != ' ' || opening.is_spaced_table()))
        return separator;
    }
  }
  return hints.lone_decimal_commas && is_lone_number_column(start) ? kNoSeparator : choose_separator(start);
}

constexpr const char* kRowNamesNote =
    "The header has one name fewer than the rows have cells, so the first column is taken for row names, as "
    "R writes them";

/// Where the table's parts are among the records.
struct Parts {
  std::size_t titles = 0;
  std::size_t first_row = 0;
};

Parts below_header(const HeaderFinder& finder, const CsvOpening& opening, std::size_t header,
                   CsvLayout& layout) {
  const std::size_t first_row = finder.first_row_below(header);
  if (first_row > header + 1)
    layout.notes.push_back(fmt::format("Skipped line {}, a row of units", opening.records[header + 1].line));
  return {header, first_row};
}

Parts lay_out_by_names(CsvOpening& opening, std::size_t header, const CsvHints& hints, CsvLayout& layout) {
  Cells cells = opening.records[header].cells;
  opening.measure(header + 1);
  if (cells.size() > 1 && opening.columns == cells.size() + 1) {
    cells.emplace(cells.begin());
    layout.notes.emplace_back(kRowNamesNote);
  }
  layout.columns = std::clamp(opening.columns, used_cells(cells), cells.size());
  layout.names = names_in(cells, layout.columns);
  return below_header(HeaderFinder(opening.records, layout, hints), opening, header, layout);
}

Parts lay_out_by_guess(const CsvOpening& opening, const TextOptions& options, const CsvHints& hints,
                       CsvLayout& layout) {
  const std::vector<CsvRecord>& records = opening.records;
  const HeaderFinder finder(records, layout, hints);
  const auto [header, first_row] = finder.find(options.header);
  if (header) {
    const Cells& cells = records[*header].cells;
    layout.names = names_in(cells, layout.columns);
    const auto has_values = [](const CsvRecord& record) {
      return std::ranges::any_of(record.cells, is_value);
    };
    const bool looks_like_data =
        has_values(records[*header]) || std::ranges::none_of(std::span(records).subspan(*header), has_values);
    if (!options.header && looks_like_data)
      layout.notes.push_back(
          fmt::format("Took line {} for the header; if it is data, add --header no", records[*header].line));
    return below_header(finder, opening, *header, layout);
  }
  if (options.header == false) return {first_row, first_row};
  layout.names = irregular_header(opening, first_row, layout);
  if (!layout.names.empty() && first_row > 0) {
    layout.notes.emplace_back(kRowNamesNote);
    return {first_row - 1, first_row};
  }
  const Cells& cells = records[first_row].cells;
  if (!hints.for_model && finder.has_lone_word(first_row)) {
    layout.notes.push_back(fmt::format("Took line {} for data; if it names the columns, add --header yes",
                                       records[first_row].line));
  }
  if (hints.numbers_only && finder.names_columns(first_row) && is_number(cells.back()) &&
      records.back().text.find_first_of(layout.separator == ',' ? "." : ".,") != std::string_view::npos) {
    layout.notes.push_back(
        fmt::format("Warning: line {} counts from 0, as a data frame's header does, and was read as a row; "
                    "if it is a header, add --header yes",
                    records[first_row].line));
  }
  return {first_row, first_row};
}

}  // namespace

bool CsvHints::knows(std::string_view cell) const {
  const auto is_cell = [&](const std::string& word) {
    return std::ranges::equal(word, cell, {}, to_lower, to_lower);
  };
  return !is_number(cell) && std::ranges::any_of(words, [&](std::span<const std::string> list) {
    return std::ranges::any_of(list, is_cell);
  });
}

bool CsvHints::is_gap(std::string_view cell) const {
  return is_missing_value(cell) || std::ranges::find(missing, cell) != missing.end();
}

CsvLayout read_layout(TextStream& text, const TextOptions& options, const CsvHints& hints) {
  const char declared = take_separator_line(text);
  const std::string_view start = peek_opening(text);
  refuse_arff(start, text.name());
  CsvLayout layout{.separator = options.separator != 0 ? options.separator
                                : declared != 0        ? declared
                                                       : separator_for(start, options, hints)};
  CsvOpening opening(start, layout.separator);
  const std::vector<CsvRecord>& records = opening.records;
  if (records.empty()) {
    fail<DataError>("{}: {}", text.name(),
                    hints.numbers_only ? "it holds no numbers; give a row of the matrix on each line"
                                       : "the file is empty; check that this is the right one");
  }
  layout.columns = opening.columns;
  constexpr std::size_t kMostColumns = 1U << 20U;
  if (layout.columns > kMostColumns)
    fail<DataError>("{}: a row has {} cells, and the limit is {}; give one row a line, or use .npy",
                    text.name(), layout.columns, kMostColumns);

  // Notes below a short table must not count as its rows.
  if (const CsvTail tail = find_tail(start, layout, hints); tail.notes > 0) {
    while (records.size() > 1 && records.back().text.data() >= start.data() + tail.end)
      opening.records.pop_back();
    opening.measure(0);
    layout.columns = opening.columns;
  }
  const std::optional<std::size_t> named =
      options.header == false ? std::nullopt : find_named_header(opening, hints);
  const auto [titles, first_row] = named ? lay_out_by_names(opening, *named, hints, layout)
                                         : lay_out_by_guess(opening, options, hints, layout);
  if (titles > 0) {
    layout.notes.insert(layout.notes.begin(), fmt::format("Skipped {} above the table, starting {}",
                                                          count_of(static_cast<Index>(titles), "line"),
                                                          in_quotes(records.front().text)));
  }
  const bool has_rows = first_row < records.size();
  layout.first_line = has_rows ? records[first_row].line : records.back().line + 1;
  layout.empty_rows = has_rows ? records[first_row].empty_rows : 0;
  layout.comments = has_rows && first_row > 0 ? records[first_row].comments : 0;
  text.skip(
      (has_rows ? records[first_row].text.data() : records.back().text.data() + records.back().text.size()) -
      start.data());
  return layout;
}

}  // namespace sprintnn
