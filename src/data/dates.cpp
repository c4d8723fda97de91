// A cell's shape picks its format, and Howard Hinnant's date library reads it.

// Month names are English, whatever locale the host program has set.
#ifndef ONLY_C_LOCALE
#define ONLY_C_LOCALE 1
#endif
// GCC cannot see that the library leaves a value unset only where it also fails the stream.
#pragma GCC diagnostic push
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <date/date.h>
#pragma GCC diagnostic pop

#include <algorithm>
#include <array>
#include <chrono>
#include <cstring>
#include <istream>
#include <vector>

#include "core/text.hpp"
#include "data/cells.hpp"

namespace sprintnn {
namespace {

using DateFields = date::fields<std::chrono::nanoseconds>;

/// The whole of `text` must fit the format. The stream is kept, since making one costs more than using it.
bool scan_fields(std::string text, const char* format, DateFields& fields,
                 std::chrono::minutes* zone = nullptr) {
  struct Source : std::streambuf {
    std::istream stream{this};
    Source() { stream.imbue(std::locale::classic()); }
    void show(std::string& characters) {
      setg(characters.data(), characters.data(), characters.data() + characters.size());
    }
  };
  thread_local Source source;
  source.show(text);
  source.stream.clear();
  date::from_stream(source.stream, format, fields, static_cast<std::string*>(nullptr), zone);
  return !source.stream.fail() && source.in_avail() <= 0;
}

/// A date's parts. In its shape, Y is a number of four digits, n one of one or two, and a a word.
struct DateParts {
  std::string shape;
  std::array<std::string_view, 4> parts = {};
  /// What follows each part.
  std::array<std::string_view, 4> marks = {};

  explicit DateParts(std::string_view text) {
    const auto take = [&](auto belongs) {
      const std::string_view run = text.substr(0, std::ranges::find_if_not(text, belongs) - text.begin());
      text.remove_prefix(run.size());
      return run;
    };
    for (std::size_t i = 0; i < parts.size() && !text.empty(); ++i) {
      const bool word = is_letter(text.front());
      parts[i] = take(word ? is_letter : is_digit);
      marks[i] = take([](char c) { return std::string_view("-/., ").find(c) != std::string_view::npos; });
      const std::size_t size = parts[i].size();
      const bool sound = size > 0 && marks[i].empty() == text.empty();
      shape += !sound ? '?' : word ? 'a' : size == 4 ? 'Y' : size <= 2 ? 'n' : '?';
    }
    if (!text.empty()) shape += '?';
  }
};

/// Whether `word` is three or more of the first letters of a weekday's name (%A) or a month's (%B).
bool abbreviates(std::string_view word, const char* format) {
  DateFields fields;
  if (word.size() < 3 || !scan_fields(std::string(word.substr(0, 3)), format, fields)) return false;
  return folded(date::format(std::locale::classic(), format, fields)).starts_with(folded(word));
}

const char* format_of(const DateParts& date, bool day_first) {
  const auto& [shape, parts, marks] = date;
  if (shape == "Yn") return marks[0] == "-" && parts[1].size() == 2 ? "%Y %m %d" : nullptr;
  if (shape == "aY") return marks[0].find(',') == std::string_view::npos ? "%b %Y %d" : nullptr;
  if (shape == "Yan") return "%Y %b %d";
  if (shape == "naY" || shape == "anY") return shape == "naY" ? "%d %b %Y" : "%b %d %Y";
  if (shape.size() != 3 || (shape.find('Y') == std::string::npos && parts[2].size() != 2)) return nullptr;
  if (shape == "nan" || shape == "ann") return shape == "nan" ? "%d %b %y" : "%b %d %y";
  if (marks[1] != marks[0].substr(0, 1) || marks[1] == " " || marks[1] == ",") return nullptr;
  if (shape == "Ynn") return "%Y %m %d";
  if (shape == "nnY") return day_first ? "%d %m %Y" : "%m %d %Y";
  // Three short numbers between points are more often a version.
  if (shape != "nnn" || (marks[1] == "." && parts[0].size() + parts[1].size() < 4)) return nullptr;
  return day_first ? "%d %m %y" : "%m %d %y";
}

std::optional<WrittenDate> parse_day(std::string_view text, bool day_first) {
  DateParts date(text);
  if (date.shape.size() > 2 && date.shape.front() == 'a' && abbreviates(date.parts[0], "%A"))
    date = DateParts(text.substr(date.parts[1].data() - text.data()));
  const char* const format = format_of(date, day_first);
  if (format == nullptr) return std::nullopt;
  std::string plain;
  for (std::size_t i = 0; i < date.shape.size(); ++i) {
    if (date.shape[i] == 'a' && !abbreviates(date.parts[i], "%B")) return std::nullopt;
    plain.append(i == 0 ? "" : " ").append(date.shape[i] == 'a' ? date.parts[i].substr(0, 3) : date.parts[i]);
  }
  // A month alone stands for its first day.
  if (date.shape.size() == 2) plain += " 1";
  DateFields fields;
  if (!scan_fields(std::move(plain), format, fields) || !fields.ymd.ok()) return std::nullopt;
  return WrittenDate{.days = static_cast<double>(date::sys_days(fields.ymd).time_since_epoch().count()),
                     .needs_order = date.shape.starts_with("nn")};
}

/// The same days recur all through a column, and the library takes several times as long as a look-up.
std::optional<WrittenDate> remembered_day(std::string_view text, bool day_first) {
  constexpr std::size_t kLongestDay = 40;
  constexpr std::size_t kRemembered = 4096;
  if (text.size() > kLongestDay || text.empty() || !is_digit(text.back())) return std::nullopt;
  thread_local std::vector<std::pair<std::string, std::optional<WrittenDate>>> memory(2 * kRemembered);
  auto& [seen, day] = memory[2 * (std::hash<std::string_view>()(text) % kRemembered) + (day_first ? 1 : 0)];
  if (seen != text) {
    day = parse_day(text, day_first);
    seen = text;
  }
  return day;
}

struct Clock {
  /// Since midnight in UTC.
  std::chrono::nanoseconds time;
  bool zoned;
};

std::optional<Clock> parse_clock(std::string_view text) {
  std::string digits(text.substr(0, text.find_first_not_of("0123456789:.,")));
  std::string_view rest = trim(text.substr(digits.size()));
  const auto take = [&](std::string_view word) {
    if (!is_one_of(rest.substr(0, word.size()), {word})) return false;
    rest = trim(rest.substr(word.size()));
    return true;
  };
  const std::size_t colon = digits.find(':');
  const std::size_t point = std::min(digits.find_first_of(".,"), digits.size());
  const bool has_seconds = point - colon == std::strlen(":00:00");
  // The library would carry minutes beyond 59 into the hours.
  if ((!has_seconds && point - colon != std::strlen(":00")) || digits[colon + 1] > '5') return std::nullopt;
  digits.resize(std::min(digits.size(), point + std::strlen(".123456789")));
  std::ranges::replace(digits, ',', '.');
  // Only seconds may have a fraction, so 10:30.5 is read as minutes and seconds, and then made hours and
  // minutes.
  DateFields fields;
  if (!scan_fields(std::move(digits), has_seconds ? "%H:%M:%S" : "%M:%S", fields)) return std::nullopt;
  Clock clock{fields.tod.to_duration() * (has_seconds ? 1 : 60), false};
  if (clock.time >= std::chrono::hours(25)) return std::nullopt;
  if (const bool afternoon = take("pm"); afternoon || take("am"))
    clock.time = clock.time % std::chrono::hours(12) + std::chrono::hours(afternoon ? 12 : 0);
  clock.zoned = take("z") || take("utc") || take("gmt");
  if (rest.empty()) return clock;
  std::chrono::minutes zone{};
  const char* const format = rest.size() == std::strlen("+0000") && rest[2] != ':' ? "%z" : "%Ez";
  if (rest.find_first_of("+-") != 0 || !scan_fields(std::string(rest), format, fields, &zone))
    return std::nullopt;
  return Clock{clock.time - zone, true};
}

}  // namespace

std::optional<WrittenDate> parse_date(std::string_view cell, bool day_first) {
  const std::size_t colon = cell.find(':');
  if (colon == std::string_view::npos) return remembered_day(cell, day_first);
  const std::size_t hour = cell.substr(0, colon).find_last_not_of("0123456789") + 1;
  if (hour == colon || hour + 2 < colon) return std::nullopt;
  std::optional<WrittenDate> date = WrittenDate();
  if (hour > 0) {
    const std::size_t day_end = cell.substr(0, hour).find_last_not_of("T, ") + 1;
    date = day_end < hour ? remembered_day(cell.substr(0, day_end), day_first) : std::nullopt;
  }
  const std::optional<Clock> clock = date ? parse_clock(cell.substr(hour)) : std::nullopt;
  if (!clock) return std::nullopt;
  // Whole microseconds, as a data frame gives them, so that both round to the same number.
  const auto since_1970 =
      date::days(static_cast<int>(date->days)) + std::chrono::floor<std::chrono::microseconds>(clock->time);
  date->days = static_cast<double>(since_1970.count()) / 1e6 / kSecondsInDay;
  date->zoned = clock->zoned;
  return date;
}

}  // namespace sprintnn
