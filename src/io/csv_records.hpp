#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/arithmetic.hpp"
#include "io/input_stream.hpp"

namespace sprintnn {

/// Splits delimited UTF-8 text into records of cells. The first line decides between comma, semicolon and
/// tab. Quotes are undone, the spaces around a cell dropped, and blank records skipped.
class CsvRecords {
 public:
  explicit CsvRecords(InputStream& stream);

  /// Returns false at the end of the file.
  bool next();

  /// Valid until the next record.
  [[nodiscard]] const std::vector<std::string_view>& cells() const { return cells_; }
  /// Where the record starts, counting from 1.
  [[nodiscard]] Index line() const { return line_; }

 private:
  bool read_record();
  void split();
  /// Unquotes the cell whose opening quote is at `at`, in place. Returns where the cell ends.
  std::size_t unquote(std::size_t at);

  InputStream& stream_;
  char separator_ = 0;
  Index line_ = 0;
  Index next_line_ = 1;
  std::string record_;
  std::vector<std::string_view> cells_;
};

/// A cell for a CSV file that we write: quoted if need be, and never taken for a formula by a spreadsheet.
std::string csv_cell(std::string_view text);

}  // namespace sprintnn
