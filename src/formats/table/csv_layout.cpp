#include "formats/table/csv_layout.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "data/cells.hpp"

namespace sprintnn {
namespace {

constexpr std::size_t kLayoutBytes = 1U << 18U;
constexpr std::size_t kLayoutRecords = 200;

struct Record {
  Cells cells;
  std::string_view text;
  Index line = 0;
};

std::optional<double> any_number(std::string_view cell) {
  const std::optional<double> number = parse_written_number(cell, false);
  return number ? number : parse_written_number(cell, true);
}

bool is_value(std::string_view cell) {
  return any_number(cell) || parse_date(cell, true) || parse_date(cell, false) || parse_boolean(cell);
}

std::size_t filled_cells(const Cells& cells) {
  return std::ranges::count_if(cells, [](std::string_view cell) { return !cell.empty(); });
}

/// The first records, and the number of cells that most of them have.
struct Opening {
  CsvSplitter splitter;
  std::vector<Record> records = {};
  /// The last comment above the first record.
  std::string_view comment = {};
  std::size_t width = 0;
  double agreement = 0;

  Opening(std::string_view text, char separator) : splitter(text, separator) {
    std::map<std::size_t, int> widths;
    while (records.size() < kLayoutRecords && splitter.next()) {
      if (splitter.is_comment(2)) {
        if (records.empty()) comment = splitter.record();
        continue;
      }
      records.push_back({splitter.cells(), splitter.record(), splitter.lines_before() + 1});
      if (splitter.problem() == nullptr) ++widths[splitter.cells().size()];
    }
    for (const auto& [cells, count] : widths) {
      const double share = count / static_cast<double>(records.size());
      if (share >= agreement) std::tie(width, agreement) = std::pair(cells, share);
    }
  }

  /// Spaces also part the words of a single column, such as "New York" or "class 2".
  [[nodiscard]] bool is_spaced_table() const {
    const Cells& last = records.back().cells;
    return !last.empty() && (width == 2 ? is_value(last.front()) : std::ranges::any_of(last, is_value));
  }
};

/// Tells the header from titles above it, units below it, and data.
class HeaderFinder {
 public:
  HeaderFinder(const std::vector<Record>& records, const CsvLayout& layout)
      : records_(records), layout_(layout), typed_(layout.columns) {
    std::vector<int> balance(layout.columns);
    for (std::size_t i = records.size() / 2; i < records.size(); ++i) {
      for (std::size_t column = 0; layout.fits(records[i].cells) && column < layout.columns; ++column) {
        const std::string_view cell = records[i].cells[column];
        if (!is_missing_value(cell)) balance[column] += is_value(cell) ? 1 : -1;
      }
    }
    for (std::size_t column = 0; column < layout.columns; ++column) typed_[column] = balance[column] > 0;
  }

  /// Returns the header's place among the records, if there is one, and that of the first row of data.
  [[nodiscard]] std::pair<std::optional<std::size_t>, std::size_t> find(
      std::optional<bool> has_header) const {
    std::optional<std::size_t> header;
    std::size_t next = 0;
    for (; next < records_.size() && has_header != false; ++next) {
      const Cells& cells = records_[next].cells;
      if (!layout_.fits(cells) ? header.has_value() : !is_sparse(cells) && !has_words_above_values(cells))
        break;
      if (!layout_.fits(cells) || is_sparse(cells)) continue;
      if (header && distinct_cells(cells) <= distinct_cells(records_[*header].cells)) break;
      if (header && distinct_cells(records_[*header].cells) == filled_cells(records_[*header].cells) &&
          filled_cells(records_[*header].cells) + 1 >= layout_.columns) {
        break;
      }
      header = next;
    }
    if (!header && next < records_.size() && has_header.value_or(names_columns(next))) header = next;
    if (header) {
      const std::size_t below = *header + 1;
      return {header, below + (below + 1 < records_.size() && is_units(records_[below].cells) ? 1 : 0)};
    }
    next = 0;
    while (next + 1 < records_.size() && is_title(records_[next].cells)) ++next;
    return {std::nullopt, next};
  }

 private:
  static std::size_t distinct_cells(const Cells& cells) {
    std::set<std::string_view> distinct(cells.begin(), cells.end());
    return distinct.size() - distinct.count("");
  }

  [[nodiscard]] bool is_sparse(const Cells& cells) const {
    return layout_.columns > 2 ? 2 * filled_cells(cells) <= layout_.columns
                               : layout_.columns == 2 && cells[1].empty();
  }

  [[nodiscard]] bool is_title(const Cells& cells) const {
    if (layout_.fits(cells)) return is_sparse(cells) && has_words_above_values(cells);
    return 2 * std::ranges::count_if(cells, is_value) <= std::ssize(cells);
  }

  /// What a record has in the columns that further down hold numbers or dates.
  struct Contents {
    int words = 0;
    int values = 0;
    bool ascending = true;
  };

  [[nodiscard]] Contents contents(const Cells& cells) const {
    Contents found;
    double last = -HUGE_VAL;
    for (std::size_t column = 0; column < layout_.columns; ++column) {
      if (!typed_[column] || is_missing_value(cells[column])) continue;
      ++(is_value(cells[column]) ? found.values : found.words);
      if (const std::optional<double> number = any_number(cells[column]))
        found.ascending = found.ascending && std::exchange(last, *number) < *number;
    }
    return found;
  }

  /// Years and wavelengths name columns too, and they ascend.
  [[nodiscard]] bool has_words_above_values(const Cells& cells) const {
    const Contents found = contents(cells);
    return found.words > 0 && (found.words >= found.values || found.ascending);
  }

  [[nodiscard]] bool is_units(const Cells& cells) const {
    if (!layout_.fits(cells)) return false;
    const Contents found = contents(cells);
    bool only_typed = true;
    for (std::size_t column = 0; column < layout_.columns; ++column)
      only_typed = only_typed && (typed_[column] || cells[column].empty());
    // A dash stands for no unit.
    return found.values == 0 && (only_typed ? !std::ranges::all_of(cells, is_missing) : found.words >= 2);
  }

  /// The count 0, 1, 2 … that data frames give nameless columns, or words that their columns never repeat.
  [[nodiscard]] bool names_columns(std::size_t index) const {
    const Cells& cells = records_[index].cells;
    if (!layout_.fits(cells) || layout_.columns == 1) return false;
    std::size_t counted = 0;
    for (std::size_t column = 0; column < layout_.columns; ++column) {
      const auto repeats = [&](const Record& other) {
        return layout_.fits(other.cells) && other.cells[column] == cells[column];
      };
      if (any_number(cells[column]) ? cells[column] != std::to_string(counted++)
                                    : is_value(cells[column]) || std::any_of(records_.begin() + index + 1,
                                                                             records_.end(), repeats)) {
        return false;
      }
    }
    return counted >= 3 || (counted == 0 && std::ranges::count(typed_, true) == 0);
  }

  const std::vector<Record>& records_;
  const CsvLayout& layout_;
  std::vector<bool> typed_;
};

/// A header that does not make a row: NumPy's, in a comment, or R's, which leaves out the rows' names.
std::vector<std::string> irregular_header(const Opening& opening, std::size_t first_row,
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

/// Enough for several records, however long they are.
std::string_view peek_opening(TextStream& text) {
  constexpr int kFewestLines = 8;
  for (std::size_t bytes = kLayoutBytes;; bytes *= 4) {
    const std::string_view start = text.peek(bytes);
    if (start.size() < bytes || bytes > 256 * kLayoutBytes) return start;
    if (std::max(std::ranges::count(start, '\n'), std::ranges::count(start, '\r')) >= kFewestLines)
      return start.substr(0, start.find_last_of("\r\n") + 1);
  }
}

}  // namespace

char choose_separator(TextStream& text) {
  if (const char declared = take_separator_line(text)) return declared;
  const std::string_view start = peek_opening(text);
  char best = ',';
  double best_agreement = 0;
  // A tie goes to the earlier, since files with tabs or semicolons may have commas inside every cell.
  for (const char separator : {'\t', ';', ',', '|', ' '}) {
    const Opening opening(start, separator);
    if (opening.width < 2 || opening.agreement <= best_agreement) continue;
    if (separator == ' ' && (best_agreement >= 0.5 || !opening.is_spaced_table())) continue;
    best = separator;
    best_agreement = opening.agreement;
  }
  return best;
}

CsvLayout read_layout(TextStream& text, const TextOptions& options) {
  if (options.separator != 0) take_separator_line(text);
  CsvLayout layout{.separator = options.separator != 0 ? options.separator : choose_separator(text)};
  const std::string_view start = peek_opening(text);
  Opening opening(start, layout.separator);
  std::vector<Record>& records = opening.records;
  if (records.empty())
    fail<DataError>("{}: the file is empty; check that this is the right one", text.name());
  for (const Record& record : records) {
    std::size_t used = record.cells.size() == opening.width ? opening.width : 0;
    while (used > 0 && record.cells[used - 1].empty()) --used;
    layout.columns = std::max({layout.columns, used, std::size_t{1}});
  }

  constexpr std::size_t kMostColumns = 1U << 20U;
  if (layout.columns > kMostColumns)
    fail<DataError>("{}: a row has {} cells, and the limit is {}; give one row a line, or use .npy",
                    text.name(), layout.columns, kMostColumns);

  const auto [header, first_row] = HeaderFinder(records, layout).find(options.header);
  std::size_t titles = header.value_or(first_row);
  if (header) {
    const Cells& cells = records[*header].cells;
    layout.names.assign(cells.begin(), cells.begin() + static_cast<std::ptrdiff_t>(layout.columns));
    for (std::size_t column = 1; column < layout.columns; ++column) {
      if (layout.names[column].empty()) layout.names[column] = fmt::format("column {}", column + 1);
    }
    const bool looks_like_data =
        std::ranges::any_of(cells, is_value) || std::ranges::none_of(records.back().cells, is_value);
    if (!options.header && looks_like_data)
      layout.notes.push_back(
          fmt::format("Took line {} for the header; if it is data, add --header no", records[*header].line));
    if (first_row > *header + 1)
      layout.notes.push_back(fmt::format("Skipped line {}, a row of units", records[*header + 1].line));
  } else if (options.header != false) {
    layout.names = irregular_header(opening, first_row, layout);
    if (!layout.names.empty() && titles > 0) --titles;
  }
  if (titles > 0) {
    layout.notes.insert(layout.notes.begin(), fmt::format("Skipped {} above the table, starting {}",
                                                          count_of(static_cast<Index>(titles), "line"),
                                                          in_quotes(records.front().text)));
  }
  const bool has_rows = first_row < records.size();
  layout.first_line = has_rows ? records[first_row].line : records.back().line + 1;
  text.skip(
      (has_rows ? records[first_row].text.data() : records.back().text.data() + records.back().text.size()) -
      start.data());
  return layout;
}

}  // namespace sprintnn
