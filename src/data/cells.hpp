// The ways in which people and programs write one value.
#pragma once

#include <optional>
#include <string_view>

namespace sprintnn {

/// Blank, NA, ?, null, a spreadsheet's error and the like.
bool is_missing(std::string_view cell);

/// Also the spellings that could be a category, such as "-" and "none", but are no number or date.
bool is_missing_value(std::string_view cell);

/// True, false, yes or no, in any case.
std::optional<bool> parse_boolean(std::string_view cell);

/// A number, which may have thousands marks, a currency sign, a percent sign (12% is 0.12), or an
/// accountant's brackets or trailing minus.
std::optional<double> parse_written_number(std::string_view cell, bool decimal_comma);

/// A date, a date and time, or a time alone, as days since the start of 1970 in UTC. `day_first` settles
/// dates like 01/02/2024.
std::optional<double> parse_date(std::string_view cell, bool day_first);

}  // namespace sprintnn
