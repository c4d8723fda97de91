#include "formats/table/csv_opening.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "data/cells.hpp"

namespace sprintnn {

std::size_t filled_cells(const Cells& cells) {
  return std::ranges::count_if(cells, [](std::string_view cell) { return !cell.empty(); });
}

std::size_t used_cells(const Cells& cells) {
  std::size_t used = cells.size();
  while (used > 0 && cells[used - 1].empty()) --used;
  return used;
}

CsvOpening::CsvOpening(std::string_view text, char separator) : splitter(text, separator) {
  constexpr std::size_t kLayoutRecords = 200;
  Index empty_rows = 0;
  Index comments = 0;
  while (records.size() < kLayoutRecords && splitter.next()) {
    if (splitter.is_empty_row()) {
      ++empty_rows;
    } else if (splitter.is_comment(separator == kNoSeparator ? 1 : 2) && !is_missing(splitter.record())) {
      ++comments;
      if (records.empty()) comment = splitter.record();
    } else {
      // A record with broken quotes has no cells to go by.
      records.push_back({splitter.problem() == nullptr ? splitter.cells() : Cells(), splitter.record(),
                         splitter.lines_before() + 1, std::exchange(empty_rows, 0),
                         std::exchange(comments, 0)});
    }
  }
  measure(0);
}

void CsvOpening::measure(std::size_t first) {
  const auto rest = std::span(records).subspan(first);
  std::map<std::size_t, int> widths;
  for (const CsvRecord& record : rest) {
    if (!record.cells.empty()) ++widths[record.cells.size()];
  }
  width = 0;
  agreement = 0;
  for (const auto& [cells, count] : widths) {
    const double share = count / static_cast<double>(rest.size());
    if (share >= agreement) std::tie(width, agreement) = std::pair(cells, share);
  }
  columns = 1;
  for (const CsvRecord& record : rest) {
    if (record.cells.size() == width) columns = std::max(columns, used_cells(record.cells));
  }
}

bool CsvOpening::is_spaced_table() const {
  const auto last = std::find_if(records.rbegin(), records.rend(),
                                 [&](const CsvRecord& record) { return record.cells.size() == width; });
  if (last == records.rend() || width == 0) return false;
  return width == 2 ? is_value(last->cells.front()) : std::ranges::any_of(last->cells, is_value);
}

std::string_view peek_opening(TextStream& text) {
  constexpr std::size_t kLayoutBytes = 1U << 18U;
  constexpr int kFewestLines = 8;
  for (std::size_t bytes = kLayoutBytes;; bytes *= 4) {
    const std::string_view start = text.peek(bytes);
    if (start.size() < bytes || bytes > 256 * kLayoutBytes) return start;
    if (std::max(std::ranges::count(start, '\n'), std::ranges::count(start, '\r')) >= kFewestLines)
      return start.substr(0, start.find_last_of("\r\n") + 1);
  }
}

char choose_separator(std::string_view start) {
  char best = ',';
  double best_agreement = 0;
  for (const char separator : kSeparators) {
    const CsvOpening opening(start, separator);
    if (opening.width < 2 || opening.agreement <= best_agreement) continue;
    if (separator == ' ' && (best_agreement >= 0.5 || !opening.is_spaced_table())) continue;
    best = separator;
    best_agreement = opening.agreement;
  }
  return best;
}

}  // namespace sprintnn
