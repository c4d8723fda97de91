#include "core/text.hpp"

#include <fast_float/fast_float.h>
#include <fmt/format.h>
#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <memory>

namespace sprintnn {

std::string_view trim(std::string_view text) {
  const auto is_space = [](char c) { return c == ' ' || c == '\t' || c == '\r'; };
  while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  return text;
}

std::vector<std::string_view> split_at(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (std::size_t start = 0, end = 0; start <= text.size(); start = end + 1) {
    end = std::min(text.find(separator, start), text.size());
    parts.push_back(trim(text.substr(start, end - start)));
  }
  return parts;
}

std::optional<double> parse_number(std::string_view text) {
  // from_chars rejects a leading plus.
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  double value = 0;
  const auto [end, error] = fast_float::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc{} || end != text.data() + text.size() || !std::isfinite(value)) return std::nullopt;
  return value;
}

bool is_ascii(std::string_view text) {
  unsigned char bits = 0;
  for (const char c : text) bits |= static_cast<unsigned char>(c);
  return bits < 0x80;
}

std::size_t utf8_length(std::string_view text) {
  const auto* const bytes = reinterpret_cast<const utf8proc_uint8_t*>(text.data());
  utf8proc_ssize_t at = 0;
  while (at < std::ssize(text)) {
    utf8proc_int32_t unused = 0;
    const utf8proc_ssize_t length =
        bytes[at] < 0x80 ? 1 : utf8proc_iterate(bytes + at, std::ssize(text) - at, &unused);
    if (length < 0) break;
    at += length;
  }
  return at;
}

std::string folded(std::string_view text) {
  constexpr auto kFolding = static_cast<utf8proc_option_t>(  // NOLINT(*EnumCastOutOfRange): they are flags
      UTF8PROC_STABLE | UTF8PROC_COMPOSE | UTF8PROC_COMPAT | UTF8PROC_CASEFOLD | UTF8PROC_IGNORE);
  std::string result(text);
  utf8proc_uint8_t* mapped = nullptr;
  if (!is_ascii(text) && utf8proc_map(reinterpret_cast<const utf8proc_uint8_t*>(text.data()),
                                      std::ssize(text), &mapped, kFolding) >= 0) {
    const std::unique_ptr<utf8proc_uint8_t, void (*)(void*)> owner(mapped, std::free);
    result = reinterpret_cast<const char*>(mapped);
  }
  std::ranges::transform(result, result.begin(), to_lower);
  return std::string(trim(result));
}

bool is_one_of(std::string_view text, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(
      words, [&](std::string_view word) { return std::ranges::equal(text, word, {}, to_lower); });
}

std::string count_of(long long count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string list_in_quotes(std::span<const std::string> items, std::size_t most) {
  std::string list;
  for (std::size_t i = 0; i < std::min(items.size(), most); ++i)
    list += (i > 0 ? ", " : "") + in_quotes(items[i]);
  return items.size() > most ? fmt::format("{} and {} more", list, items.size() - most) : list;
}

std::string format_bytes(std::size_t bytes) {
  constexpr std::array kUnits{"bytes", "KiB", "MiB", "GiB", "TiB"};
  auto size = static_cast<double>(bytes);
  std::size_t unit = 0;
  for (; size >= 1024 && unit + 1 < kUnits.size(); ++unit) size /= 1024;
  return fmt::format("{:.{}f} {}", size, unit == 0 ? 0 : 1, kUnits[unit]);
}

std::string printable(std::string_view text) {
  constexpr std::size_t kLongest = 60;
  std::string shown(text.substr(0, kLongest));
  if (is_utf8(text)) shown.resize(utf8_length(shown));
  std::ranges::replace_if(shown, [](unsigned char c) { return c < ' '; }, '?');
  return text.size() > kLongest ? shown + "..." : shown;
}

std::string in_quotes(std::string_view text) { return fmt::format("'{}'", printable(text)); }

}  // namespace sprintnn
