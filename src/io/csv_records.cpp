#include "io/csv_records.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "core/text.hpp"

namespace sprintnn {
namespace {

constexpr std::size_t kLongestRecord = std::size_t{1} << 28U;
constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
constexpr std::string_view kSeparators = "\t;,";

bool is_separator(char c) { return kSeparators.find(c) != std::string_view::npos; }

/// Tabs and semicolons come first, since files that use them may have commas inside cells.
char choose_separator(std::string_view record) {
  std::size_t best = kSeparators.size() - 1;
  bool quoted = false;
  for (const char c : trim(record)) {
    quoted ^= c == '"';
    if (!quoted) best = std::min(best, kSeparators.find(c));
  }
  return kSeparators[best];
}

}  // namespace

CsvRecords::CsvRecords(InputStream& stream) : stream_(stream) {
  const std::string_view start = stream.peek(kByteOrderMark.size());
  if (start.substr(0, 512).find('\0') != std::string_view::npos) {
    fail<DataError>("{}: it is not UTF-8 text, IDX or .npy; save a table as CSV in UTF-8", stream.name());
  }
  if (start.starts_with(kByteOrderMark)) stream.skip(kByteOrderMark.size());
}

bool CsvRecords::next() {
  while (read_record()) {
    if (std::ranges::all_of(record_, [](char c) { return c == ' ' || is_separator(c); })) continue;
    if (separator_ == 0) separator_ = choose_separator(record_);
    split();
    return true;
  }
  return false;
}

bool CsvRecords::read_record() {
  line_ = next_line_;
  std::string_view text = stream_.peek(2);
  if (text.empty()) return false;
  bool quoted = false;
  bool may_open = true;  // A quote inside a bare cell, as in 5'11", is a plain character.
  std::size_t end = 0;
  for (;; ++end) {
    if (end + 2 > text.size()) text = stream_.peek(end + 2);
    if (end == text.size() || end > kLongestRecord) break;
    const char c = text[end];
    if (c == '"' && (quoted || may_open)) {
      quoted = !quoted;
      may_open = true;
    } else if (quoted) {
      next_line_ += c == '\n' ? 1 : 0;
    } else if (c == '\n' || c == '\r') {
      break;
    } else if (c != ' ') {
      may_open = separator_ != 0 ? c == separator_ : is_separator(c);
    }
  }
  if (quoted)
    fail<DataError>("{}, line {}: a quote is never closed; close it, or double it", stream_.name(), line_);
  if (end > kLongestRecord) {
    fail<DataError>("{}, line {}: it is longer than {}; give one row a line", stream_.name(), line_,
                    format_bytes(kLongestRecord));
  }
  record_ = text.substr(0, end);
  stream_.skip(std::min(text.size(), end + (text.substr(end).starts_with("\r\n") ? 2 : 1)));
  ++next_line_;
  return true;
}

void CsvRecords::split() {
  cells_.clear();
  for (std::size_t at = 0; at <= record_.size(); ++at) {
    while (record_[at] == ' ') ++at;
    if (record_[at] == '"') {
      at = unquote(at);
    } else {
      const std::size_t end = std::min(record_.find(separator_, at), record_.size());
      cells_.push_back(trim(std::string_view(record_).substr(at, end - at)));
      at = end;
    }
  }
}

std::size_t CsvRecords::unquote(std::size_t at) {
  const std::size_t start = at;
  std::size_t written = start;
  for (++at; at < record_.size(); ++at) {
    if (record_[at] == '"') {
      ++at;
      if (record_[at] != '"') break;
    }
    record_[written++] = record_[at];
  }
  cells_.push_back(trim(std::string_view(record_).substr(start, written - start)));
  while (record_[at] == ' ') ++at;
  if (at < record_.size() && record_[at] != separator_) {
    fail<DataError>("{}, line {}, column {}: text follows a closing quote; double any quote inside a cell",
                    stream_.name(), line_, cells_.size());
  }
  return at;
}

std::string csv_cell(std::string_view text) {
  const bool formula = text.size() > 1 && text.find_first_of("=+-@") == 0 && !parse_number(text);
  std::string cell = formula ? "'" : "";
  for (const char c : text) cell.append(c == '"' ? 2 : 1, c);
  return text.find_first_of(",;\t\"\r\n") == std::string_view::npos ? cell : '"' + cell + '"';
}

}  // namespace sprintnn
