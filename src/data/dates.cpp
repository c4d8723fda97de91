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
#include <cmath>
#include <cstdint>
#include <cstring>
#include <istream>
#include <list>
#include <mutex>
#include <vector>

#include "core/text.hpp"
#include "data/cells.hpp"

namespace sprintnn {
namespace {

using DateFields = date::fields<std::chrono::seconds>;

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

struct Clock {
  /// Since midnight in UTC.
  std::chrono::minutes time;
  bool zoned;
};

/// Hours and minutes, and then any "pm" and zone.
std::optional<Clock> parse_clock(std::string_view text) {
  const std::size_t end = text.find(':') + std::strlen(":00");
  std::string_view rest = trim(text.substr(end));
  const auto take = [&](std::string_view word) {
    if (!is_one_of(rest.substr(0, word.size()), {word})) return false;
    rest = trim(rest.substr(word.size()));
    return true;
  };
  DateFields fields;
  // The library would carry minutes beyond 59 into the hours.
  if (text[end - 2] > '5' || !scan_fields(std::string(text.substr(0, end)), "%H:%M", fields) ||
      fields.tod.hours().count() > 24)
    return std::nullopt;
  Clock clock{fields.tod.hours() + fields.tod.minutes(), false};
  if (const bool afternoon = take("pm"); afternoon || take("am"))
    clock.time = clock.time % std::chrono::hours(12) + std::chrono::hours(afternoon ? 12 : 0);
  clock.zoned = take("z") || take("utc") || take("gmt");
  if (rest.empty()) return clock;
  std::chrono::minutes zone{};
  // The library overflows on a sign that no hour follows.
  if (rest.find_first_of("+-") != 0 || rest.size() < 2 || !is_digit(rest[1])) return std::nullopt;
  const char* const format = rest.size() == std::strlen("+0000") && is_digit(rest[2]) ? "%z" : "%Ez";
  if (!scan_fields(std::string(rest), format, fields, &zone)) return std::nullopt;
  return Clock{clock.time - zone, true};
}

/// The same days and minutes recur all through a column, and the library takes many times as long as a
/// look-up.
template <class Value>
class Memo {
 public:
  /// A reader's threads live for one wave of text, so each takes over the slots of one that has ended.
  Memo() {
    const std::scoped_lock lock(mutex);
    if (!spare.empty()) slots_.splice(slots_.begin(), spare, spare.begin());
    if (slots_.empty()) slots_.emplace_back(1U << kSlotBits);
  }
  Memo(const Memo&) = delete;
  Memo& operator=(const Memo&) = delete;
  ~Memo() {
    const std::scoped_lock lock(mutex);
    spare.splice(spare.begin(), slots_);
  }

  /// What `parse` gives for the two parts joined; nothing if they are too long for any date.
  template <class Parse>
  std::optional<Value> get(std::string_view start, std::string_view end, Parse parse) {
    Key key{};
    char* const text = reinterpret_cast<char*>(key.data());
    if (start.size() + end.size() >= sizeof(key)) return std::nullopt;
    std::ranges::copy(end, std::ranges::copy(start, text).out);
    std::uint64_t hash = 0;
    for (const std::uint64_t word : key) hash = (hash ^ word) * 0x9e3779b97f4a7c15;
    auto& [seen, value] = slots_.front()[hash >> (64U - kSlotBits)];
    std::uint64_t differences = 0;
    for (std::size_t i = 0; i < key.size(); ++i) differences |= seen[i] ^ key[i];
    if (differences != 0)
      std::tie(seen, value) = std::pair(key, parse(std::string_view(text, start.size() + end.size())));
    return value;
  }

 private:
  using Key = std::array<std::uint64_t, 5>;
  static constexpr unsigned kSlotBits = 13;
  using Slots = std::list<std::vector<std::pair<Key, std::optional<Value>>>>;
  static inline std::mutex mutex;
  static inline Slots spare;
  Slots slots_;
};

std::optional<WrittenDate> day_in(std::string_view text, bool day_first) {
  if (text.size() < std::strlen("1/1/24") || !is_digit(text.back())) return std::nullopt;
  thread_local Memo<WrittenDate> days;
  return days.get(text, day_first ? "d" : "m", [=](std::string_view) { return parse_day(text, day_first); });
}

/// Takes the seconds that follow the minutes, or a fraction of the minute, off the front of `text`.
std::optional<std::chrono::microseconds> take_seconds(std::string_view& text) {
  const bool whole = text.starts_with(':');
  if (whole && (text.size() < 3 || !is_digit(text[1]) || !is_digit(text[2]))) return std::nullopt;
  const std::size_t point = whole ? 3 : 0;
  const char mark = text.size() > point && text[point] == ',' ? ',' : '.';
  std::size_t end = point;
  if (text.substr(point).starts_with(mark))
    end = std::find_if_not(text.begin() + point + 1, text.end(), is_digit) - text.begin();
  const std::string_view digits = text.substr(0, end).substr(whole ? 1 : 0);
  text.remove_prefix(end);
  const double seconds = digits.size() < 2 ? 0 : parse_plain_number(digits, mark) * (whole ? 1 : 60);
  if (!(seconds < 61)) return std::nullopt;
  return std::chrono::microseconds(std::llround(seconds * 1e9) / 1000);
}

}  // namespace

std::optional<WrittenDate> parse_date(std::string_view cell, bool day_first) {
  const std::size_t colon = cell.find(':');
  if (colon == std::string_view::npos) return day_in(cell, day_first);
  std::size_t hour = colon;
  while (hour > 0 && is_digit(cell[hour - 1])) --hour;
  const std::size_t minutes_end = colon + std::strlen(":00");
  if (hour == colon || hour + 2 < colon || minutes_end > cell.size() || !is_digit(cell[colon + 1]) ||
      !is_digit(cell[colon + 2]))
    return std::nullopt;
  std::size_t day_end = hour;
  while (day_end > 0 && (cell[day_end - 1] == 'T' || cell[day_end - 1] == ' ' || cell[day_end - 1] == ','))
    --day_end;
  std::optional<WrittenDate> date = hour == 0        ? WrittenDate()
                                    : day_end < hour ? day_in(cell.substr(0, day_end), day_first)
                                                     : std::nullopt;
  std::string_view rest = cell.substr(minutes_end);
  const std::optional<std::chrono::microseconds> seconds = take_seconds(rest);
  if (!date || !seconds) return std::nullopt;
  thread_local Memo<Clock> clocks;
  const std::optional<Clock> clock = clocks.get(cell.substr(hour, minutes_end - hour), rest, parse_clock);
  if (!clock) return std::nullopt;
  // Whole microseconds, as a data frame gives them, so that both round to the same number.
  const std::chrono::microseconds since_1970 =
      date::days(static_cast<int>(date->days)) + clock->time + *seconds;
  date->days = static_cast<double>(since_1970.count()) / 1e6 / kSecondsInDay;
  date->zoned = clock->zoned;
  return date;
}

}  // namespace sprintnn
