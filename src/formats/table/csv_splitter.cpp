#include "formats/table/csv_splitter.hpp"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>

#include "core/fail.hpp"
#include "core/text.hpp"

namespace sprintnn {
namespace {

constexpr std::size_t kLongestRecord = std::size_t{1} << 28U;
constexpr std::size_t kNowhere = std::string_view::npos;

constexpr bool ends_line(char c) { return c == '\n' || c == '\r'; }
constexpr bool is_blank(char c, char separator) { return c == ' ' || (c == '\t' && separator != '\t'); }

/// A quote inside a bare cell, as in 5'11", is a plain character.
bool opens_cell(std::string_view text, std::size_t quote, char separator) {
  std::size_t before = quote;
  while (before > 0 && is_blank(text[before - 1], separator)) --before;
  return before == 0 || text[before - 1] == separator || ends_line(text[before - 1]) ||
         (separator == ' ' && before < quote);
}

/// Looks at eight bytes at once for the separator or a control character, which saves a mispredicted branch
/// in nearly every cell.
std::size_t bare_cell_end(std::string_view text, std::size_t at, char separator) {
  static_assert(std::endian::native == std::endian::little);
  constexpr std::uint64_t kOnes = 0x0101010101010101;
  // The lowest byte that is below `limit` gets its top bit set, and none before it does.
  const auto below = [](std::uint64_t word, unsigned limit) {
    return (word - kOnes * limit) & ~word & (kOnes << 7U);
  };
  for (; at < text.size(); ++at) {
    for (std::uint64_t word = 0; at + sizeof(word) < text.size(); at += sizeof(word)) {
      std::memcpy(&word, &text[at], sizeof(word));
      const std::uint64_t found =
          below(word ^ (kOnes * static_cast<unsigned char>(separator)), 1) | below(word, '\r' + 1);
      if (found == 0) continue;
      at += std::countr_zero(found) / 8;
      break;
    }
    if (text[at] == separator || ends_line(text[at]) || (separator == ' ' && text[at] == '\t')) break;
  }
  return at;
}

std::size_t closing_quote(std::string_view text, std::size_t opening) {
  std::size_t at = text.find('"', opening + 1);
  while (at != kNowhere && at + 1 < text.size() && text[at + 1] == '"') at = text.find('"', at + 2);
  return at;
}

}  // namespace

bool CsvSplitter::next() {
  while (position_ < text_.size()) {
    if (split_record()) return true;
  }
  return false;
}

bool CsvSplitter::split_record() {
  cells_.clear();
  problem_ = nullptr;
  lines_before_ = lines_;
  const std::string_view text = text_;
  const char separator = separator_;
  std::size_t filled = 0;
  std::size_t at = position_;
  for (;; ++at) {
    while (at < text.size() && is_blank(text[at], separator)) ++at;
    if (at < text.size() && text[at] == '"') {
      at = unquote(at);
    } else {
      const std::size_t start = at;
      at = bare_cell_end(text, at, separator);
      std::size_t end = at;
      while (end > start && is_blank(text[end - 1], separator)) --end;
      if (end > start || separator != ' ') cells_.emplace_back(text.data() + start, end - start);
    }
    filled += cells_.empty() ? 0 : cells_.back().size();
    if (at == text.size() || ends_line(text[at])) break;
  }
  record_ = text.substr(position_, at - position_);
  position_ = at + (at + 1 < text.size() && text[at] == '\r' && text[at + 1] == '\n' ? 2 : 1);
  ++lines_;
  empty_ = filled == 0 && problem_ == nullptr;
  return !empty_ || cells_.size() > 1 || record_.find('"') != kNowhere;
}

std::size_t CsvSplitter::unquote(std::size_t at) {
  const std::size_t closing = closing_quote(text_, at);
  if (closing == kNowhere) {
    problem_ = "a quote is never closed; close it, or double it";
    return text_.size();
  }
  std::string_view cell = text_.substr(at + 1, closing - at - 1);
  lines_ += std::ranges::count(cell, '\n');
  if (cell.find('"') != kNowhere) {
    std::string& plain = unescaped_.emplace_back();
    for (std::size_t i = 0; i < cell.size(); i += cell[i] == '"' ? 2 : 1) plain += cell[i];
    cell = plain;
  }
  cells_.push_back(trim(cell));
  const auto ends_cell = [&](std::size_t i) {
    return i == text_.size() || text_[i] == separator_ || ends_line(text_[i]) ||
           (separator_ == ' ' && text_[i] == '\t');
  };
  for (at = closing + 1; !ends_cell(at); ++at) {
    if (!is_blank(text_[at], separator_))
      problem_ = "text follows a closing quote; double any quote inside a cell";
  }
  return at;
}

std::size_t whole_records(std::string_view text, char separator) {
  // A last carriage return may be half of a line end.
  if (text.ends_with('\r')) text.remove_suffix(1);
  std::size_t length = 0;
  for (std::size_t from = 0; from < text.size();) {
    std::size_t quote = text.find('"', from);
    while (quote != kNowhere && !opens_cell(text, quote, separator)) quote = text.find('"', quote + 1);
    std::size_t end = std::min(quote, text.size());
    while (end > from && !ends_line(text[end - 1])) --end;
    if (end > from) length = end;
    const std::size_t closing = quote == kNowhere ? kNowhere : closing_quote(text, quote);
    if (closing == kNowhere) break;
    from = closing + 1;
  }
  return length;
}

std::string_view peek_records(TextStream& stream, std::size_t bytes, char separator) {
  for (; bytes <= kLongestRecord; bytes *= 2) {
    const std::string_view text = stream.peek(bytes);
    if (text.size() < bytes) return text;
    if (const std::size_t length = whole_records(text, separator); length > 0) return text.substr(0, length);
  }
  fail<DataError>("{}: the row that starts {} is longer than {}; give one row a line, and close every quote",
                  stream.name(), in_quotes(stream.peek(100)), format_bytes(kLongestRecord));
}

std::string csv_cell(std::string_view text) {
  const bool formula = text.size() > 1 && text.find_first_of("=+-@") == 0 && !parse_number(text);
  std::string cell = formula ? "'" : "";
  for (const char c : text) cell.append(c == '"' ? 2 : 1, c);
  return text.find_first_of(",;\t\"\r\n") == std::string_view::npos ? cell : '"' + cell + '"';
}

}  // namespace sprintnn
