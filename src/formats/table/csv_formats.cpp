#include "formats/table/csv_formats.hpp"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "data/cells.hpp"

namespace sprintnn {
namespace {

/// What follows the last digit.
std::string_view unit_of(std::string_view cell) {
  constexpr std::size_t kLongestUnit = 10;
  const std::string_view unit = trim(cell.substr(cell.find_last_of("0123456789") + 1));
  return unit.size() <= kLongestUnit && unit.size() < cell.size() ? unit : std::string_view();
}

std::string_view without_unit(std::string_view cell, std::string_view unit) {
  return cell.ends_with(unit) ? trim(cell.substr(0, cell.size() - unit.size())) : cell;
}

/// The unit of a column in which every cell is a number and the same word, or none.
std::string_view shared_unit(std::span<const SampledCell> sample) {
  std::string_view unit;
  for (const auto& [text, line] : sample) {
    if (is_missing_value(text)) continue;
    if (unit.empty()) unit = unit_of(text);
    const auto is_number = [](std::string_view cell) {
      return parse_written_number(cell, false) || parse_written_number(cell, true);
    };
    if (unit.empty() || unit_of(text) != unit || is_number(text) || !is_number(without_unit(text, unit)))
      return {};
  }
  return unit;
}

}  // namespace

std::optional<double> CellFormat::read(std::string_view cell) const {
  if (kind == ColumnKind::number) return parse_written_number(without_unit(cell, unit), decimal_comma);
  if (kind == ColumnKind::date) return parse_date(cell, day_first);
  if (const std::optional<bool> truth = parse_boolean(cell)) return *truth;
  const std::optional<double> number = parse_number(cell);
  return number == 0 || number == 1 ? number : std::nullopt;
}

void Readings::add(const SampledCell& cell, std::optional<double> first, std::optional<double> second) {
  only_first += first && !second ? 1 : 0;
  only_second += second && !first ? 1 : 0;
  if (first && second && first != second && !doubtful) doubtful = cell;
}

std::optional<bool> Readings::verdict() const {
  if (only_first + only_second == 0) return std::nullopt;
  return only_second > only_first;
}

ColumnSurvey::ColumnSurvey(std::span<const SampledCell> sample) : unit(shared_unit(sample)) {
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
    const bool proven =
        point && (decimal.only_first > kEnoughEvidence || std::ranges::all_of(text, is_digit));
    const std::optional<double> comma = proven ? point : parse_written_number(text, true);
    if (point || comma) {
      ++numbers;
      decimal.add(cell, point, comma);
      if (std::ssize(seen_numbers) < kManyNumbers) seen_numbers.insert(text);
      continue;
    }
    const auto [entry, is_new] = seen_others.try_emplace(text, &words);
    if (is_new) {
      const std::optional<double> month_first = parse_date(text, false);
      const std::optional<double> day_first = parse_date(text, true);
      order.add(cell, month_first, day_first);
      if (month_first || day_first) entry->second = &dates;
      if (parse_boolean(text)) entry->second = &booleans;
      if (entry->second != &dates && first_word.line == 0) first_word = cell;
    }
    ++*entry->second;
  }
  distinct_numbers = std::ssize(seen_numbers);
  distinct_others = std::ssize(seen_others);
}

ColumnKind ColumnSurvey::likeliest_kind() const {
  constexpr Index kMostCodes = 20;
  if (numbers == cells) return ColumnKind::number;
  if (booleans == cells) return ColumnKind::boolean;
  const auto prevails = [&](Index count) {
    return 10 * count > 9 * cells || (count + 1 == cells && count > 1);
  };
  if (prevails(dates)) return ColumnKind::date;
  // "2, 4, more" and "0, 1, 2, 3+" are categories, however rare the word.
  if (distinct_numbers <= kMostCodes)
    return numbers + 1 == cells && numbers > 1 ? ColumnKind::number : ColumnKind::category;
  const bool mostly = 2 * numbers > cells && distinct_others <= 3;
  return prevails(numbers) || mostly ? ColumnKind::number : ColumnKind::category;
}

void FormatChooser::add_evidence(const ColumnSurvey& survey, ColumnKind kind) {
  if (kind != ColumnKind::number && kind != ColumnKind::date) return;
  Readings& total = kind == ColumnKind::number ? decimal_ : order_;
  const Readings& own = kind == ColumnKind::number ? survey.decimal : survey.order;
  total.only_first += own.only_first;
  total.only_second += own.only_second;
}

CellFormat FormatChooser::choose(const ColumnSurvey& survey, ColumnKind kind,
                                 const std::string& column) const {
  CellFormat format{.kind = kind};
  if (kind != ColumnKind::number && kind != ColumnKind::date) return format;
  const bool number = kind == ColumnKind::number;
  const Readings& own = number ? survey.decimal : survey.order;
  const Readings& all = number ? decimal_ : order_;
  std::optional<bool> second = number ? options_.decimal_comma : options_.day_first;
  if (!second) second = own.verdict();
  if (!second && (all.only_first == 0 || all.only_second == 0)) second = all.verdict();
  if (!second && own.doubtful) {
    const auto& [text, line] = *own.doubtful;
    const bool has_point = text.substr(0, text.find(' ')).find('.') != std::string_view::npos;
    // Those who write decimal commas separate with semicolons or tabs, and only day-first dates have points.
    if (number ? separator_ == ',' || (has_point && separator_ != ';') : has_point) {
      second = !number;
    } else {
      fail<DataError>("{}, line {}, {}: {} {}", source_, line, column, in_quotes(text),
                      number
                          ? "may have a decimal mark or a thousands mark; say which with --decimal point or "
                            "--decimal comma"
                          : "may start with the day or the month; say which with --dates dmy or --dates mdy");
    }
  }
  (number ? format.decimal_comma : format.day_first) = second.value_or(false);
  if (number) format.unit = survey.unit;
  return format;
}

}  // namespace sprintnn
