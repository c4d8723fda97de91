#include "formats/table/csv_tail.hpp"

#include <algorithm>

#include "core/text.hpp"
#include "data/cells.hpp"
#include "formats/table/csv_opening.hpp"

namespace sprintnn {
namespace {

/// As "Source:" or "Last updated: May" does.
bool starts_with_label(std::string_view cell) {
  const auto colon = std::ranges::find_if_not(cell, [](char c) { return is_letter(c) || c == ' '; });
  return colon > cell.begin() + 1 && colon != cell.end() && *colon == ':' &&
         (colon + 1 == cell.end() || colon[1] == ' ');
}

bool is_note(const CsvSplitter& record, std::string_view row_above, const CsvLayout& layout,
             const CsvHints& hints) {
  const Cells& cells = record.cells();
  // An open quote may have swallowed many rows.
  if (record.inner_lines() > 0 || record.problem() != nullptr || hints.knows(cells.front())) return false;
  // Prose has a space after each comma, and a table's rows do not.
  const std::string comma{layout.separator, ' '};
  const bool prose = record.record().find(comma) != std::string_view::npos &&
                     row_above.find(comma) == std::string_view::npos &&
                     record.record().find('"') == std::string_view::npos;
  if (prose || starts_with_label(cells.front()) || !layout.fits(cells))
    return 2 * std::ranges::count_if(cells, is_value) <= std::ssize(cells);
  // A spreadsheet pads a note with empty cells.
  return layout.columns > 1 && used_cells(cells) == 1 && !is_value(cells.front()) &&
         cells.front().find(' ') != std::string_view::npos;
}

CsvTail scan_for_tail(std::string_view text, std::size_t start, const CsvLayout& layout,
                      const CsvHints& hints) {
  constexpr Index kMostNotes = 50;
  CsvTail tail;
  bool below_gap = false;
  CsvSplitter splitter(text.substr(start), layout.separator);
  for (Index lines = 0; splitter.next(); lines = splitter.lines()) {
    below_gap = below_gap || splitter.lines_before() > lines || splitter.is_empty_row();
    if (splitter.is_empty_row()) {
      ++tail.empty_rows;
    } else if (below_gap && tail.notes < kMostNotes &&
               is_note(splitter, text.substr(tail.last_row, tail.end - tail.last_row), layout, hints)) {
      if (tail.notes++ == 0) tail.first_note = splitter.record();
    } else if (splitter.is_comment(layout.columns)) {
      ++tail.comments;
    } else {
      const std::size_t row = splitter.record().data() - text.data();
      const auto label = std::ranges::find_if_not(splitter.cells(), &std::string_view::empty);
      tail = {row, row + splitter.record().size(),
              std::string(label == splitter.cells().end() ? "" : *label)};
      below_gap = false;
    }
  }
  return tail;
}

}  // namespace

CsvTail find_tail(std::string_view text, const CsvLayout& layout, const CsvHints& hints) {
  for (std::size_t reach = 1U << 13U;; reach *= 4) {
    const std::size_t start =
        reach < text.size() ? whole_records(text.substr(0, text.size() - reach), layout.separator) : 0;
    // The first record of a part may be a note below a gap that lies outside it.
    if (CsvTail tail = scan_for_tail(text, start, layout, hints); start == 0 || tail.last_row > start)
      return tail;
  }
}

}  // namespace sprintnn
