// A text's first records, from which its layout is worked out.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "formats/table/csv_splitter.hpp"

namespace sprintnn {

struct CsvRecord {
  Cells cells;
  std::string_view text;
  Index line = 0;
  /// The rows of empty cells and the comments right above it.
  Index empty_rows = 0;
  Index comments = 0;
};

std::size_t filled_cells(const Cells& cells);
/// Without the empty ones at the end.
std::size_t used_cells(const Cells& cells);

/// The first records that are neither empty nor comments, and the number of cells that most of them have.
struct CsvOpening {
  CsvOpening(std::string_view text, char separator);

  /// Counts the cells of the records from that one on.
  void measure(std::size_t first);
  /// Spaces also part the words of a single column, such as "New York" or "class 2".
  [[nodiscard]] bool is_spaced_table() const;

  CsvSplitter splitter;
  std::vector<CsvRecord> records;
  /// The last comment above the first record.
  std::string_view comment;
  std::size_t width = 0;
  /// The same, less the empty cells with which all those records end.
  std::size_t columns = 1;
  /// The share of the records that have that width.
  double agreement = 0;
};

/// A tie goes to the earlier, since files with tabs or semicolons may have commas inside every cell.
constexpr std::string_view kSeparators = "\t;,| ";

/// Enough for several records, however long they are.
std::string_view peek_opening(TextStream& text);

/// The one that cuts the most lines into the same number of cells.
char choose_separator(std::string_view start);

}  // namespace sprintnn
