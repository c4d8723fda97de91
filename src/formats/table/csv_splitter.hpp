// Delimited text as records of cells.
#pragma once

#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "formats/table/text_stream.hpp"

namespace sprintnn {

using Cells = std::vector<std::string_view>;

/// As the separator, makes each line one cell.
constexpr char kNoSeparator = '\n';

/// Quotes are undone, the spaces around a cell dropped, and blank lines skipped. A space as the separator
/// stands for any run of spaces and tabs. Cells stay valid while the text and the splitter live.
class CsvSplitter {
 public:
  CsvSplitter(std::string_view text, char separator) : text_(text), separator_(separator) {}

  /// Returns false at the end of the text.
  bool next();

  [[nodiscard]] const Cells& cells() const { return cells_; }
  /// The record as it was written, without its line end.
  [[nodiscard]] std::string_view record() const { return record_; }
  /// Whether it has separators or quotes, and nothing in its cells.
  [[nodiscard]] bool is_empty_row() const { return empty_; }
  /// What is wrong with the record's quotes, and the remedy; null if nothing is.
  [[nodiscard]] const char* problem() const { return problem_; }
  /// The line ends inside the record's quotes.
  [[nodiscard]] Index inner_lines() const { return lines_ - lines_before_ - 1; }
  /// The line ends before the record.
  [[nodiscard]] Index lines_before() const { return lines_before_; }
  /// The line ends so far.
  [[nodiscard]] Index lines() const { return lines_; }

  /// Whether the record is a remark, in a table of `columns` columns.
  [[nodiscard]] bool is_comment(std::size_t columns) const {
    return record_.starts_with('#') ? record_.starts_with("# ") || cells_.size() < columns
                                    : record_.starts_with('`') && record_.starts_with("```");
  }

 private:
  /// Returns false for a blank line.
  bool split_record();
  /// Takes the cell whose opening quote is at `at`. Returns where it ends.
  std::size_t unquote(std::size_t at);

  std::string_view text_;
  char separator_;
  std::size_t position_ = 0;
  Index lines_ = 0;
  Index lines_before_ = 0;
  std::string_view record_;
  const char* problem_ = nullptr;
  bool empty_ = false;
  Cells cells_;
  std::deque<std::string> unescaped_;
};

/// The length of the whole records at the start of `text`, whose end may cut one short.
std::size_t whole_records(std::string_view text, char separator);

/// The next whole records: about `bytes` of them, or one that is longer. Empty at the end of the text.
std::string_view peek_records(TextStream& stream, std::size_t bytes, char separator);

/// A cell for a CSV file that we write: quoted if need be, and never taken for a formula by a spreadsheet.
std::string csv_cell(std::string_view text);

}  // namespace sprintnn
