// The ways in which people and programs write one value.
#pragma once

#include <fast_float/fast_float.h>

#include <cmath>
#include <optional>
#include <string>
#include <string_view>

#include "sprintnn/dataset.hpp"

namespace sprintnn {

/// Blank, NA, ?, null, a spreadsheet's error and the like.
bool is_missing(std::string_view cell);

/// Also the spellings that could be a category, such as "-" and "none", but are no number or date.
bool is_missing_value(std::string_view cell);

/// True, false, yes or no, in any case.
std::optional<bool> parse_boolean(std::string_view cell);

/// Digits with one decimal mark and an exponent at most. NaN for a cell of any other form.
inline double parse_plain_number(std::string_view cell, char decimal_mark) {
  double value = 0;
  const char* const end = cell.data() + cell.size();
  const auto result = fast_float::from_chars_advanced(
      // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the end goes with it.
      cell.data(), end, value, fast_float::parse_options(fast_float::chars_format::general, decimal_mark));
  return result.ec == std::errc{} && result.ptr == end ? value : NAN;
}

/// A number, which may have thousands marks, a currency sign, a percent sign (12% is 0.12), or an
/// accountant's brackets or trailing minus.
std::optional<double> parse_written_number(std::string_view cell, bool decimal_comma);

/// The currency sign or percent sign in a number, or nothing. The view outlives the cell.
std::string_view symbol_of(std::string_view cell);

/// Under either decimal mark.
bool is_number(std::string_view cell);

/// A number, a date in either order, or a boolean.
bool is_value(std::string_view cell);

/// A number or a boolean as it would stand in a file.
std::string spell_value(ColumnKind kind, double value);

constexpr double kSecondsInDay = 86400;

struct WrittenDate {
  /// Since the start of 1970. A time with no zone counts as UTC.
  double days = 0;
  bool zoned = false;
  /// Whether the day and the month are both numbers before the year, so that either may come first.
  bool needs_order = false;
};

/// A date, a date and time, or a time alone. `day_first` settles dates like 01/02/2024.
std::optional<WrittenDate> parse_date(std::string_view cell, bool day_first);

}  // namespace sprintnn
