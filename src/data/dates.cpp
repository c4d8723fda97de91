#include <chrono>

#include "core/text.hpp"
#include "data/cells.hpp"

namespace sprintnn {
namespace {

constexpr double kSecondsInDay = 86400;

/// Takes a date apart from left to right.
class DateScanner {
 public:
  explicit DateScanner(std::string_view text) : rest_(text) {}

  std::optional<double> scan(bool day_first) {
    const bool time_alone = rest_.substr(0, 3).find(':') != std::string_view::npos;
    const std::optional<int> days = time_alone ? 0 : date(day_first);
    if (!days || rest_.empty()) return days;
    if (!time_alone && !skip_any("T, ")) return std::nullopt;
    const std::optional<double> seconds = time();
    if (!seconds || !rest_.empty()) return std::nullopt;
    return *days + *seconds / kSecondsInDay;
  }

 private:
  struct Field {
    int value = 0;
    int digits = 0;  ///< 0 for a month's name.
  };

  bool skip_any(std::string_view characters) {
    const std::size_t count = std::min(rest_.find_first_not_of(characters), rest_.size());
    rest_.remove_prefix(count);
    return count > 0;
  }

  bool skip(char c) {
    if (!rest_.starts_with(c)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  Field number(int most_digits) {
    Field field;
    for (; field.digits < most_digits && !rest_.empty() && is_digit(rest_.front()); ++field.digits) {
      field.value = 10 * field.value + (rest_.front() - '0');
      rest_.remove_prefix(1);
    }
    return field;
  }

  /// Takes a word that is one of `names`, or three or more of its first letters. Counts from 1; 0 is none.
  int name(std::initializer_list<std::string_view> names) {
    std::size_t length = 0;
    while (length < rest_.size() && is_letter(rest_[length])) ++length;
    int index = 0;
    for (const std::string_view whole : names) {
      ++index;
      if (length == 0 || length < std::min<std::size_t>(3, whole.size())) continue;
      if (!is_one_of(rest_.substr(0, length), {whole.substr(0, length)})) continue;
      rest_.remove_prefix(length);
      return index;
    }
    return 0;
  }

  Field field() {
    if (const Field digits = number(4); digits.digits > 0) return digits;
    return {name({"january", "february", "march", "april", "may", "june", "july", "august", "september",
                  "october", "november", "december"}),
            0};
  }

  std::optional<int> date(bool day_first) {
    if (name({"monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"}) > 0)
      skip_any(", ");
    const Field first = field();
    const char mark = rest_.empty() ? '\0' : rest_.front();
    if (!skip_any("-/. ")) return std::nullopt;
    const Field second = field();
    const bool named = first.digits == 0 || second.digits == 0;
    if (rest_.empty()) {
      if (first.digits == 4 && second.digits == 2 && mark == '-') return day_number(first, second, {1, 1});
      return first.digits == 0 && second.digits == 4 ? day_number(second, first, {1, 1}) : std::nullopt;
    }
    if (!(named ? skip_any("-/., ") : mark != ' ' && skip(mark))) return std::nullopt;
    const Field third = field();
    if (first.digits == 4) return day_number(first, second, third);
    // Three short numbers between points are more often a version.
    if (!named && mark == '.' && first.digits + second.digits + third.digits < 6) return std::nullopt;
    const bool month_second = named ? second.digits == 0 : day_first;
    return month_second ? day_number(third, second, first) : day_number(third, first, second);
  }

  static std::optional<int> day_number(Field year, Field month, Field day) {
    if ((year.digits != 2 && year.digits != 4) || month.digits > 2 || day.digits < 1 || day.digits > 2)
      return std::nullopt;
    const int century = year.digits == 4 ? 0 : year.value < 69 ? 2000 : 1900;  // As POSIX has it.
    const auto date = std::chrono::year(century + year.value) / month.value / day.value;
    if (!date.ok()) return std::nullopt;
    return static_cast<int>(std::chrono::sys_days(date).time_since_epoch().count());
  }

  /// Seconds since midnight in UTC.
  std::optional<double> time() {
    const Field hour = number(2);
    const Field minute = hour.digits > 0 && skip(':') ? number(2) : Field();
    const Field second = skip(':') ? number(2) : Field{0, 2};
    if (minute.digits != 2 || second.digits != 2 || hour.value > 24 || minute.value > 59 || second.value > 60)
      return std::nullopt;
    // Fractions of a second are far below what float32 keeps of a date.
    if (skip('.') || skip(',')) skip_any("0123456789");
    skip_any(" ");
    const int half = name({"am", "pm"});
    const int hours = half == 0 ? hour.value : hour.value % 12 + 12 * (half - 1);
    skip_any(" ");
    name({"z", "utc", "gmt"});
    int offset = 0;
    if (const bool behind = skip('-'); behind || skip('+')) {
      offset = 60 * number(2).value;
      skip(':');
      offset = (offset + number(2).value) * (behind ? -1 : 1);
    }
    return 60 * (60 * hours + minute.value - offset) + second.value;
  }

  std::string_view rest_;
};

}  // namespace

std::optional<double> parse_date(std::string_view cell, bool day_first) {
  return cell.empty() ? std::nullopt : DateScanner(cell).scan(day_first);
}

}  // namespace sprintnn
