// Finds where a table's rows end, above any empty rows and notes.
#pragma once

#include <string>
#include <string_view>

#include "formats/table/csv_layout.hpp"

namespace sprintnn {

struct CsvTail {
  /// Where the last row starts and ends in the text; both 0 if it has none.
  std::size_t last_row = 0;
  std::size_t end = 0;
  /// The first cell of that row that is not empty.
  std::string label = {};
  /// What lies below it.
  Index empty_rows = 0;
  Index comments = 0;
  Index notes = 0;
  std::string first_note = {};
};

/// `text` is whole records. A note, such as "Source: …", is a line that follows a blank one and makes no row.
CsvTail find_tail(std::string_view text, const CsvLayout& layout, const CsvHints& hints);

}  // namespace sprintnn
