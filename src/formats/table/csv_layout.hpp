// Finds where the table is in a text, from its first lines.
#pragma once

#include <string>
#include <vector>

#include "formats/table/csv_splitter.hpp"
#include "sprintnn/dataset.hpp"

namespace sprintnn {

struct CsvLayout {
  char separator = ',';
  /// Without the empty ones that a separator at the end of each line makes.
  std::size_t columns = 0;
  /// Empty if there is no header.
  std::vector<std::string> names = {};
  /// Of the first row of data, counting from 1.
  Index first_line = 1;
  std::vector<std::string> notes = {};

  /// Whether the cells make a row: one for each column, and then only empty ones.
  [[nodiscard]] bool fits(const Cells& cells) const {
    for (std::size_t i = columns; i < cells.size(); ++i) {
      if (!cells[i].empty()) return false;
    }
    return cells.size() >= columns;
  }
};

/// The one that cuts the most lines into the same number of cells.
char choose_separator(TextStream& text);

/// Consumes all that comes before the first row of data.
CsvLayout read_layout(TextStream& text, const TextOptions& options);

}  // namespace sprintnn
