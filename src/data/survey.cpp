#include "data/survey.hpp"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "core/text.hpp"
#include "data/cells.hpp"

namespace sprintnn {
namespace {

/// With no more distinct values than this, a column may be codes.
constexpr Index kMostCodes = 20;

/// What follows a number's last digit, unless that is part of the number.
std::string_view word_after_number(std::string_view cell) {
  constexpr std::size_t kLongestUnit = 10;
  const std::string_view word = trim(cell.substr(cell.find_last_of("0123456789") + 1));
  const bool is_unit = !word.empty() && word.size() <= kLongestUnit && word.size() < cell.size() &&
                       !is_number(cell) && is_number(without_unit(cell, word));
  return is_unit ? word : std::string_view();
}

/// The unit of a column in which every cell is a number and the same word, or none.
std::string_view shared_unit(std::span<const SampledCell> sample) {
  std::string_view unit;
  for (const auto& [text, line] : sample) {
    if (is_missing_value(text)) continue;
    const std::string_view own = word_after_number(text);
    if (own.empty() || (!unit.empty() && own != unit)) return {};
    unit = own;
  }
  return unit;
}

std::optional<double> days_of(const std::optional<WrittenDate>& date) {
  return date ? std::optional(date->days) : std::nullopt;
}

}  // namespace

std::string_view without_unit(std::string_view cell, std::string_view unit) {
  return !unit.empty() && cell.ends_with(unit) ? trim(cell.substr(0, cell.size() - unit.size())) : cell;
}

std::string_view unit_in(std::string_view cell) {
  return is_number(cell) ? symbol_of(cell) : word_after_number(cell);
}

void Evidence::add(const SampledCell& cell, std::optional<double> first, std::optional<double> second) {
  only_first += first && !second ? 1 : 0;
  only_second += second && !first ? 1 : 0;
  if (first && second && first != second && doubtful_line == 0) {
    doubtful = cell.text;
    doubtful_line = cell.line;
  }
}

void Evidence::add(const Evidence& more) {
  only_first += more.only_first;
  only_second += more.only_second;
  if (doubtful_line != 0) return;
  doubtful = more.doubtful;
  doubtful_line = more.doubtful_line;
}

std::optional<bool> Evidence::majority() const {
  if (only_first + only_second == 0) return std::nullopt;
  return only_second > only_first;
}

std::optional<bool> Evidence::consensus() const {
  return only_first == 0 || only_second == 0 ? majority() : std::nullopt;
}

ColumnSurvey::ColumnSurvey(std::span<const SampledCell> sample, std::string_view known_unit)
    : unit(known_unit.empty() ? shared_unit(sample) : known_unit) {
  constexpr Index kEnoughEvidence = 100;
  std::unordered_set<std::string_view> seen_numbers;
  // For each cell that is no number, the count that it adds to.
  std::unordered_map<std::string_view, Index*> seen_others;
  Index words = 0;
  for (const SampledCell& cell : sample) {
    const std::string_view text = without_unit(cell.text, unit);
    const std::optional<double> point = parse_written_number(text, false);
    if (!point && is_missing_value(text)) continue;
    ++cells;
    characters += std::ssize(text);
    const bool digits = point && std::ranges::all_of(text, is_digit);
    const bool proven = digits || (point && decimal.only_first > kEnoughEvidence);
    const std::optional<double> comma = proven ? point : parse_written_number(text, true);
    if (point || comma) {
      ++numbers;
      decimal.add(cell, point, comma);
      if (std::ssize(seen_numbers) < kManyNumbers) seen_numbers.insert(text);
      if (digits && text.size() > 2 && text.front() == '0' && first_padded.line == 0) first_padded = cell;
      continue;
    }
    const auto [entry, is_new] = seen_others.try_emplace(text, &words);
    if (is_new) {
      const std::optional<WrittenDate> month_first = parse_date(text, false);
      const std::optional<WrittenDate> day_first =
          month_first && !month_first->needs_order ? month_first : parse_date(text, true);
      order.add(cell, days_of(month_first), days_of(day_first));
      if (const auto& date = month_first ? month_first : day_first) {
        entry->second = &dates;
        (date->zoned ? has_zoned : has_unzoned) = true;
      }
      if (parse_boolean(text)) entry->second = &booleans;
      if (entry->second != &dates && first_word.line == 0) first_word = cell;
    }
    ++*entry->second;
  }
  distinct_numbers = std::ssize(seen_numbers);
  distinct_others = std::ssize(seen_others);
}

ColumnKind ColumnSurvey::likeliest_kind() const {
  if (numbers == cells) return ColumnKind::number;
  if (booleans == cells) return ColumnKind::boolean;
  const auto prevails = [&](Index count) {
    return 10 * count > 9 * cells || (count + 1 == cells && count > 1);
  };
  if (prevails(dates)) return ColumnKind::date;
  // "2, 4, more" and "0, 1, 2, 3+" are categories, however rare the word. So is "0117, 117, V30".
  if (distinct_numbers <= kMostCodes) {
    const bool one_stray = numbers + 1 == cells && numbers > 1 && first_padded.line == 0;
    return one_stray ? ColumnKind::number : ColumnKind::category;
  }
  const bool mostly = 2 * numbers > cells && distinct_others <= 3;
  return prevails(numbers) || mostly ? ColumnKind::number : ColumnKind::category;
}

std::optional<std::pair<SampledCell, SampledCell>> mixed_units(std::span<const SampledCell> sample,
                                                               const ColumnSurvey& survey) {
  constexpr std::size_t kMostUnits = 4;
  const Index distinct = survey.distinct_numbers + survey.distinct_others;
  if (distinct <= kMostCodes && 2 * distinct <= survey.cells) return std::nullopt;
  std::vector<std::string_view> units;
  std::vector<SampledCell> examples;
  bool measured = false;
  for (const SampledCell& cell : sample) {
    if (is_missing_value(cell.text)) continue;
    std::string_view unit = unit_in(cell.text);
    if (unit.empty() && is_number(cell.text) && 2 * survey.numbers < survey.cells) continue;
    if (unit.empty() || is_one_of(unit, {"st", "nd", "rd", "th"})) return std::nullopt;
    measured = measured || cell.text.find_first_of(" .,abcdefghijklmnopqrstuvwxyz") != std::string_view::npos;
    // "1 year" and "2 years" are one unit.
    if (unit.size() > 3 && unit.ends_with('s')) unit.remove_suffix(1);
    if (std::ranges::find(units, unit) != units.end()) continue;
    if (units.size() == kMostUnits) return std::nullopt;
    units.push_back(unit);
    examples.push_back(cell);
  }
  if (!measured || units.size() < 2) return std::nullopt;
  return std::pair(examples[0], examples[1]);
}

}  // namespace sprintnn
