#include "formats/table/csv_records.hpp"

#include "core/fail.hpp"
#include "core/text.hpp"
#include "formats/table/csv_layout.hpp"

namespace sprintnn {

CsvRecords::CsvRecords(InputStream& stream)
    : text_(stream), separator_(choose_separator(text_)), splitter_(std::in_place, "", separator_) {}

bool CsvRecords::next() {
  constexpr std::size_t kBlockBytes = 1U << 18U;
  while (true) {
    while (splitter_->next()) {
      if (splitter_->is_comment(2)) continue;
      if (splitter_->problem() != nullptr)
        fail<DataError>("{}, line {}: {}", text_.name(), line(), splitter_->problem());
      return true;
    }
    const std::string_view block = peek_records(text_, kBlockBytes, separator_);
    if (block.empty()) return false;
    text_.skip(block.size());
    first_line_ += splitter_->lines();
    splitter_.emplace(block, separator_);
  }
}

std::string csv_cell(std::string_view text) {
  const bool formula = text.size() > 1 && text.find_first_of("=+-@") == 0 && !parse_number(text);
  std::string cell = formula ? "'" : "";
  for (const char c : text) cell.append(c == '"' ? 2 : 1, c);
  return text.find_first_of(",;\t\"\r\n") == std::string_view::npos ? cell : '"' + cell + '"';
}

}  // namespace sprintnn
