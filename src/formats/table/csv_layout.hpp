// Finds where the table is in a text, from its first lines.
#pragma once

#include <span>
#include <string>
#include <unordered_set>
#include <vector>

#include "data/columns.hpp"
#include "formats/table/csv_splitter.hpp"

namespace sprintnn {

/// What is known of a table before its text is seen.
struct CsvHints {
  bool for_model = false;
  /// As `name_key` gives them: the names that a header must hold, and those of them that are categories.
  std::unordered_set<std::string> name_keys = {};
  std::unordered_set<std::string> category_keys = {};
  /// The model's categories and classes.
  std::vector<std::span<const std::string>> words = {};
  /// The user's words for a missing value.
  std::vector<std::string> missing = {};
  /// The table may be a single column of numbers with decimal commas.
  bool lone_decimal_commas = false;
  /// It is a matrix.
  bool numbers_only = false;

  /// Whether the cell is one of the model's words, in any case.
  [[nodiscard]] bool knows(std::string_view cell) const;
  /// Whether it may be a missing value.
  [[nodiscard]] bool is_gap(std::string_view cell) const;
};

struct CsvLayout {
  char separator = ',';
  /// Without the empty ones that a separator at the end of each line makes.
  std::size_t columns = 0;
  /// Empty if there is no header.
  std::vector<std::string> names = {};
  /// Of the first row of data, counting from 1.
  Index first_line = 1;
  /// Those that were skipped between the header and that row.
  Index empty_rows = 0;
  Index comments = 0;
  std::vector<std::string> notes = {};

  /// Whether the cells make a row: one for each column, and then only empty ones.
  [[nodiscard]] bool fits(const Cells& cells) const {
    for (std::size_t i = columns; i < cells.size(); ++i) {
      if (!cells[i].empty()) return false;
    }
    return cells.size() >= columns;
  }
};

/// Consumes all that comes before the first row of data.
CsvLayout read_layout(TextStream& text, const TextOptions& options, const CsvHints& hints);

}  // namespace sprintnn
