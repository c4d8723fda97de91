// Numbers to and from text, whatever locale the host program has set.
#pragma once

#include <cstddef>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace sprintnn {

std::string_view trim(std::string_view text);

/// The trimmed parts, empty ones included.
std::vector<std::string_view> split_at(std::string_view text, char separator);

/// The whole of `text` as a finite number.
std::optional<double> parse_number(std::string_view text);

bool is_ascii(std::string_view text);

/// The length of the longest start of `text` that is UTF-8.
std::size_t utf8_length(std::string_view text);
inline bool is_utf8(std::string_view text) { return utf8_length(text) == text.size(); }

/// What the spellings of a word share, whatever their case, width, form of accents and kind of spaces.
std::string folded(std::string_view text);

/// Whether `text` is one of `words`, which are ASCII in lower case, in any case.
bool is_one_of(std::string_view text, std::initializer_list<std::string_view> words);

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
constexpr char to_lower(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }
constexpr bool is_letter(char c) { return to_lower(c) >= 'a' && to_lower(c) <= 'z'; }

/// Such as "1 row" or "3 rows".
std::string count_of(long long count, std::string_view noun);

/// Such as "'a', 'b' and 7 more".
std::string list_in_quotes(std::span<const std::string> items, std::size_t most = 6);

/// Such as "1.5 GiB".
std::string format_bytes(std::size_t bytes);

/// `text` for a message: shortened, and without control characters.
std::string printable(std::string_view text);
std::string in_quotes(std::string_view text);

}  // namespace sprintnn
