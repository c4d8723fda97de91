#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "formats/table/csv_splitter.hpp"

namespace sprintnn {

/// A file's records one by one, in any encoding and with any separator that the table reader knows. Comments
/// and blank records are skipped. Nothing is assumed about headers or types.
class CsvRecords {
 public:
  explicit CsvRecords(InputStream& stream);

  /// Returns false at the end of the file.
  bool next();

  /// Valid until the next record.
  [[nodiscard]] const Cells& cells() const { return splitter_->cells(); }
  /// Where the record starts, counting from 1.
  [[nodiscard]] Index line() const { return first_line_ + splitter_->lines_before(); }

 private:
  TextStream text_;
  char separator_;
  Index first_line_ = 1;
  std::optional<CsvSplitter> splitter_;
};

/// A cell for a CSV file that we write: quoted if need be, and never taken for a formula by a spreadsheet.
std::string csv_cell(std::string_view text);

}  // namespace sprintnn
