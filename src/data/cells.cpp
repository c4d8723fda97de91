#include "data/cells.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <string>

#include "core/text.hpp"

namespace sprintnn {
namespace {

constexpr std::size_t kLongestNumber = 64;

/// Typography as ASCII: no-break and thin spaces, the minus sign, the Swiss apostrophe and currency signs.
std::string in_ascii(std::string_view cell) {
  constexpr std::array<std::pair<std::string_view, char>, 9> kSigns{{{"\u00a0", ' '},
                                                                     {"\u202f", ' '},
                                                                     {"\u2009", ' '},
                                                                     {"\u2212", '-'},
                                                                     {"\u2019", '\''},
                                                                     {"€", '$'},
                                                                     {"£", '$'},
                                                                     {"¥", '$'},
                                                                     {"₹", '$'}}};
  std::string text(cell);
  for (const auto& [sign, plain] : kSigns) {
    for (std::size_t at = text.find(sign); at != std::string::npos; at = text.find(sign, at))
      text.replace(at, sign.size(), 1, plain);
  }
  return text;
}

bool strip_front(std::string_view& text, char c) {
  if (!text.starts_with(c)) return false;
  text = trim(text.substr(1));
  return true;
}

bool strip_back(std::string_view& text, char c) {
  if (!text.ends_with(c)) return false;
  text = trim(text.substr(0, text.size() - 1));
  return true;
}

/// Digits in groups of three (or two, as in India, before the last), then a fraction and an exponent.
std::optional<double> parse_grouped(std::string_view text, char decimal) {
  const char thousands = decimal == '.' ? ',' : '.';
  std::array<char, kLongestNumber> plain{};
  std::size_t size = 0;
  std::size_t group = 0;
  bool grouped = false;
  std::size_t at = 0;
  for (; at < text.size(); ++at) {
    if (is_digit(text[at])) {
      plain[size++] = text[at];
      ++group;
      continue;
    }
    if (text[at] != thousands && text[at] != ' ' && text[at] != '\'') break;
    if (group < (grouped ? 2U : 1U) || group > 3 || text.front() == '0') return std::nullopt;
    grouped = true;
    group = 0;
  }
  if ((grouped && group != 3) || (size == 0 && !text.starts_with(decimal))) return std::nullopt;
  for (; at < text.size(); ++at) {
    if (text[at] == thousands) return std::nullopt;
    plain[size++] = text[at] == decimal ? '.' : text[at];
  }
  return parse_number({plain.data(), size});
}

}  // namespace

bool is_missing(std::string_view cell) {
  if (cell.empty()) return true;
  if (is_digit(cell.back())) return false;
  if (cell.front() == '#')
    return is_one_of(cell, {"#n/a", "#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!"});
  return cell.size() <= 4 && is_one_of(cell, {"?", "na", "n/a", "nan", "-nan", "null", "<na>", "nat", "\\n"});
}

bool is_missing_value(std::string_view cell) {
  if (!cell.empty() && is_digit(cell.back())) return false;
  return is_missing(cell) || is_one_of(cell, {"-", "--", ".", "none", "nil", "n.a.", "missing", "–", "—"});
}

std::optional<bool> parse_boolean(std::string_view cell) {
  if (is_one_of(cell, {"true", "yes"})) return true;
  if (is_one_of(cell, {"false", "no"})) return false;
  return std::nullopt;
}

std::optional<double> parse_written_number(std::string_view cell, bool decimal_comma) {
  if (const std::optional<double> plain = decimal_comma ? std::nullopt : parse_number(cell)) return plain;
  if (cell.empty() || cell.size() > kLongestNumber || is_letter(cell.front())) return std::nullopt;
  std::string ascii;
  if (!is_ascii(cell)) cell = trim(ascii = in_ascii(cell));

  const bool bracketed = cell.ends_with(')') && strip_front(cell, '(') && strip_back(cell, ')');
  const bool currency = strip_front(cell, '$') || strip_back(cell, '$');
  const bool negative = bracketed || strip_front(cell, '-') || strip_back(cell, '-');
  if (!negative) strip_front(cell, '+');
  const bool percent = !currency && !strip_front(cell, '$') && strip_back(cell, '%');
  const std::optional<double> size = parse_grouped(cell, decimal_comma ? ',' : '.');
  if (!size) return std::nullopt;
  return (negative ? -*size : *size) / (percent ? 100 : 1);
}

std::string_view symbol_of(std::string_view cell) {
  for (const std::string_view symbol : {"%", "$", "€", "£", "¥", "₹"}) {
    if (cell.find(symbol) != std::string_view::npos) return symbol;
  }
  return {};
}

std::string spell_value(ColumnKind kind, double value) {
  if (kind == ColumnKind::boolean) return value != 0 ? "true" : "false";
  // A fraction that was stored as float32 has that type's shortest spelling.
  const auto single = static_cast<float>(value);
  return single == value && value != std::floor(value) ? fmt::format("{}", single)
                                                       : fmt::format("{}", value + 0.0);
}

bool is_number(std::string_view cell) {
  return parse_written_number(cell, false) || parse_written_number(cell, true);
}

bool is_value(std::string_view cell) {
  return is_number(cell) || parse_date(cell, true) || parse_date(cell, false) || parse_boolean(cell);
}

}  // namespace sprintnn
