#include "formats/table/csv_header.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "data/cells.hpp"

namespace sprintnn {
namespace {

std::optional<double> any_number(std::string_view cell) {
  const std::optional<double> number = parse_written_number(cell, false);
  return number ? number : parse_written_number(cell, true);
}

std::size_t distinct_cells(const Cells& cells) {
  std::set<std::string_view> distinct(cells.begin(), cells.end());
  return distinct.size() - distinct.count("");
}

/// With fewer rows than this, what a column holds may be chance.
constexpr std::size_t kFewestTypicalRows = 8;

/// Whether a number lies well outside those below it.
bool stands_apart(double number, const Cells& below) {
  constexpr double kLargeName = 100;
  double least = HUGE_VAL;
  double greatest = -HUGE_VAL;
  for (const std::string_view cell : below) {
    const double value = any_number(cell).value_or(number);
    least = std::min(least, value);
    greatest = std::max(greatest, value);
  }
  const double distance = std::max(least - number, number - greatest);
  return (number >= kLargeName || below.size() >= kFewestTypicalRows) && !below.empty() &&
         distance > std::max(greatest - least, std::abs(number) / 2);
}

bool are_years(const std::vector<double>& numbers) {
  return std::ranges::all_of(
      numbers, [](double year) { return year >= 1800 && year <= 2100 && year == std::floor(year); });
}

bool is_strictly_ordered(const std::vector<double>& numbers) {
  return std::ranges::adjacent_find(numbers, std::greater_equal()) == numbers.end() ||
         std::ranges::adjacent_find(numbers, std::less_equal()) == numbers.end();
}

bool is_evenly_spaced(const std::vector<double>& numbers) {
  const double step = numbers[1] - numbers[0];
  const auto differs = [=](double left, double right) {
    return std::abs(right - left - step) > 1e-6 * std::abs(step);
  };
  return numbers.size() > 2 && std::ranges::adjacent_find(numbers, differs) == numbers.end();
}

bool has_mark(std::string_view number) { return number.find_first_of(".,") != std::string_view::npos; }

bool all_recur(const Cells& cells) {
  const std::multiset<std::string_view> all(cells.begin(), cells.end());
  return cells.size() >= kFewestTypicalRows &&
         std::ranges::all_of(cells, [&](std::string_view cell) { return all.count(cell) > 1; });
}

}  // namespace

HeaderFinder::HeaderFinder(const std::vector<CsvRecord>& records, const CsvLayout& layout,
                           const CsvHints& hints)
    : records_(records), layout_(layout), hints_(hints), typed_(layout.columns) {
  std::vector<int> balance(layout.columns);
  for (std::size_t i = records.size() / 2; i < records.size(); ++i) {
    for (std::size_t column = 0; layout.fits(records[i].cells) && column < layout.columns; ++column) {
      const std::string_view cell = records[i].cells[column];
      if (!hints.is_gap(cell)) balance[column] += is_value(cell) ? 1 : -1;
    }
  }
  for (std::size_t column = 0; column < layout.columns; ++column)
    typed_[column] = balance[column] > 0 &&
                     (layout.names.empty() || !hints.category_keys.contains(name_key(layout.names[column])));
}

std::pair<std::optional<std::size_t>, std::size_t> HeaderFinder::find(std::optional<bool> has_header) const {
  std::optional<std::size_t> header;
  std::size_t next = 0;
  for (; next < records_.size() && has_header != false; ++next) {
    const Cells& cells = records_[next].cells;
    if (!layout_.fits(cells) ? header.has_value()
                             : is_models_row(cells) || (!is_sparse(cells) && !has_words_above_values(cells)))
      break;
    if (!layout_.fits(cells) || is_sparse(cells)) continue;
    if (header && distinct_cells(cells) <= distinct_cells(records_[*header].cells)) break;
    if (header && distinct_cells(records_[*header].cells) == filled_cells(records_[*header].cells) &&
        filled_cells(records_[*header].cells) + 1 >= layout_.columns) {
      break;
    }
    header = next;
  }
  if (!header && next < records_.size()) {
    // A model's rows may be few and odd, and a matrix may well start 0, 1, 2.
    const bool guessed = !hints_.numbers_only && !is_models_row(records_[next].cells) &&
                         (names_columns(next) || (!hints_.for_model && has_numbers_for_names(next)));
    if (has_header.value_or(guessed)) header = next;
  }
  if (header) return {header, first_row_below(*header)};
  next = 0;
  while (next + 1 < records_.size() && is_title(records_[next].cells)) ++next;
  return {std::nullopt, next};
}

std::size_t HeaderFinder::first_row_below(std::size_t header) const {
  const std::size_t below = header + 1;
  return below + (below + 1 < records_.size() && is_units(records_[below].cells) ? 1 : 0);
}

bool HeaderFinder::is_sparse(const Cells& cells) const {
  return layout_.columns > 2 ? 2 * filled_cells(cells) <= layout_.columns
                             : layout_.columns == 2 && cells[1].empty();
}

bool HeaderFinder::is_title(const Cells& cells) const {
  if (layout_.fits(cells)) return is_sparse(cells) && has_words_above_values(cells) && !is_models_row(cells);
  return !cells.empty() && 2 * std::ranges::count_if(cells, is_value) <= std::ssize(cells);
}

bool HeaderFinder::is_models_row(const Cells& cells) const {
  if (!hints_.for_model) return false;
  if (!hints_.name_keys.empty() && std::ranges::all_of(cells, is_number)) return true;
  const auto is_name = [&](std::string_view cell) { return hints_.name_keys.contains(name_key(cell)); };
  return std::ranges::none_of(cells, is_name) &&
         std::ranges::any_of(cells, [&](std::string_view cell) { return hints_.knows(cell); });
}

HeaderFinder::Contents HeaderFinder::contents(const Cells& cells) const {
  Contents found;
  double last = -HUGE_VAL;
  for (std::size_t column = 0; column < layout_.columns; ++column) {
    if (!typed_[column] || hints_.is_gap(cells[column])) continue;
    ++(is_value(cells[column]) ? found.values : found.words);
    if (const std::optional<double> number = any_number(cells[column]))
      found.ascending = found.ascending && std::exchange(last, *number) < *number;
  }
  return found;
}

bool HeaderFinder::has_words_above_values(const Cells& cells) const {
  const Contents found = contents(cells);
  // A matrix's row with a damaged number must be refused, not skipped.
  if (hints_.numbers_only) return found.words > 0 && found.values == 0;
  // Years and wavelengths name columns too, and they ascend.
  return found.words > 0 && (found.words >= found.values || found.ascending);
}

bool HeaderFinder::is_units(const Cells& cells) const {
  if (!layout_.fits(cells)) return false;
  const Contents found = contents(cells);
  const auto is_listed = [&](std::string_view cell) {
    return std::ranges::count(hints_.missing, cell) > 0 && !cell.empty();
  };
  if (hints_.for_model && (is_models_row(cells) || std::ranges::any_of(cells, is_listed))) return false;
  bool only_typed = true;
  for (std::size_t column = 0; column < layout_.columns; ++column)
    only_typed = only_typed && (typed_[column] || cells[column].empty());
  // A dash stands for no unit.
  return found.values == 0 && (only_typed ? !std::ranges::all_of(cells, is_missing) : found.words >= 2);
}

Cells HeaderFinder::cells_below(std::size_t index, std::size_t column) const {
  Cells below;
  for (const CsvRecord& record : std::span(records_).subspan(index + 1)) {
    if (layout_.fits(record.cells) && !hints_.is_gap(record.cells[column]))
      below.push_back(record.cells[column]);
  }
  return below;
}

bool HeaderFinder::names_columns(std::size_t index) const {
  const Cells& cells = records_[index].cells;
  if (!layout_.fits(cells) || layout_.columns == 1) return false;
  std::size_t counted = 0;
  for (std::size_t column = 0; column < layout_.columns; ++column) {
    const auto repeats = [&](const CsvRecord& other) {
      return layout_.fits(other.cells) && other.cells[column] == cells[column];
    };
    if (is_number(cells[column])
            ? cells[column] != std::to_string(counted++)
            : is_value(cells[column]) || std::any_of(records_.begin() + index + 1, records_.end(), repeats)) {
      return false;
    }
  }
  return counted >= 3 || (counted == 0 && std::ranges::count(typed_, true) == 0);
}

/// Years, wavelengths or dates above columns of other numbers. Any words beside them do not recur, and
/// something more must tell the record from a row.
bool HeaderFinder::has_numbers_for_names(std::size_t index) const {
  const Cells& cells = records_[index].cells;
  if (!layout_.fits(cells)) return false;
  std::vector<double> numbers;
  std::vector<double> next;
  bool apart = true;
  bool whole_above_fractions = true;
  for (std::size_t column = 0; column < layout_.columns; ++column) {
    const std::string_view cell = cells[column];
    const Cells below = cells_below(index, column);
    if (!typed_[column]) {
      if (hints_.is_gap(cell) || std::ranges::find(below, cell) != below.end()) return false;
      continue;
    }
    const std::optional<WrittenDate> date = parse_date(cell, !parse_date(cell, false));
    if (below.empty() || !is_number(below.front()) || !(date || is_number(cell))) return false;
    numbers.push_back(date ? date->days : *any_number(cell));
    next.push_back(*any_number(below.front()));
    apart = apart && (date ? std::ranges::all_of(below, is_number) : stands_apart(numbers.back(), below));
    whole_above_fractions = whole_above_fractions && !has_mark(cell) && std::ranges::all_of(below, has_mark);
  }
  if (numbers.empty()) return false;
  const bool lone_word = has_lone_word(index);
  const bool ordered = is_strictly_ordered(numbers);
  if (numbers.size() == layout_.columns) return apart && ordered && numbers.size() > 2;
  if (numbers.size() == 1) return apart && (lone_word || are_years(numbers));
  if (apart) return ordered || lone_word;
  const bool yearly = std::abs(numbers[1] - numbers[0]) == 1 && std::abs(next[1] - next[0]) != 1;
  if (ordered && are_years(numbers) && (!are_years(next) || yearly)) return true;
  const bool close = std::ranges::min(numbers) > std::max(100.0, std::ranges::max(numbers) / 2);
  return ordered && lone_word && (close || whole_above_fractions || is_evenly_spaced(numbers));
}

bool HeaderFinder::has_lone_word(std::size_t index) const {
  const Cells& cells = records_[index].cells;
  for (std::size_t column = 0; layout_.fits(cells) && column < layout_.columns; ++column) {
    if (typed_[column] || hints_.is_gap(cells[column])) continue;
    const Cells below = cells_below(index, column);
    if (all_recur(below) && std::ranges::find(below, cells[column]) == below.end()) return true;
  }
  return false;
}

}  // namespace sprintnn
