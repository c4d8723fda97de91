#include <cmath>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "data/categories.hpp"
#include "data/cells.hpp"
#include "data/features.hpp"

namespace sprintnn {
namespace {

constexpr const char* kColumnsSource = "the columns";

Header header_of(std::span<const Column> columns) {
  if (columns.empty()) fail<DataError>("there are no columns; give at least one");
  Header header{.columns = static_cast<int>(columns.size())};
  for (const Column& column : columns) header.names.push_back(column.name);
  if (std::ranges::all_of(header.names, &std::string::empty)) header.names = {};
  header.check_names(kColumnsSource);
  for (int index = 0; index < header.columns; ++index) {
    const Column& column = columns[index];
    if (column.values.size() != columns.front().values.size()) {
      fail<DataError>("{}: {} has {} values, but the first has {}", kColumnsSource, header.describe(index),
                      column.values.size(), columns.front().values.size());
    }
    if (column.kind == ColumnKind::number || column.kind == ColumnKind::date) continue;
    const auto count =
        static_cast<double>(column.kind == ColumnKind::boolean
                                ? 2
                                : std::min<std::size_t>(column.categories.size(), kMostCategories));
    const auto bad = std::ranges::find_if(column.values, [&](double code) {
      return !std::isnan(code) && (code < 0 || code >= count || code != std::floor(code));
    });
    if (bad == column.values.end()) continue;
    fail<DataError>("{}, row {}, {}: {} is not a whole number below {}; use NaN for a missing value",
                    kColumnsSource, bad - column.values.begin() + 1, header.describe(index), *bad, count);
  }
  return header;
}

/// As a table holds it. A category such as "?" is missing, as it would be in a file.
double stored_value(const Column& column, std::size_t row) {
  constexpr double kDaySeconds = 86400;
  const double value = column.values[row];
  if (column.kind == ColumnKind::date) return value / kDaySeconds;
  const bool has_word = column.kind == ColumnKind::category && !std::isnan(value);
  return has_word && is_missing(trim(column.categories[static_cast<std::size_t>(value)])) ? NAN : value;
}

std::vector<std::string> spellings_of(const Column& column) {
  std::vector<std::string> spellings;
  if (column.kind != ColumnKind::category) return spellings;
  spellings.reserve(column.categories.size());
  for (const std::string& category : column.categories) spellings.emplace_back(trim(category));
  return spellings;
}

TargetColumn copy_target(const Column& column, std::string name, const std::vector<std::size_t>& rows) {
  if (column.kind == ColumnKind::date)
    fail<DataError>("{}: the target {} is a date; give it as a number", kColumnsSource, in_quotes(name));
  TargetColumn target{.name = std::move(name), .spellings = spellings_of(column)};
  if (column.kind == ColumnKind::number) {
    for (const std::size_t row : rows) target.numbers.push_back(column.values[row]);
    return target;
  }
  if (column.kind == ColumnKind::boolean) target.spellings = {"False", "True"};
  for (const std::size_t row : rows) target.codes.push_back(static_cast<int>(column.values[row]));
  target.kind = TargetKind::classes;
  return target;
}

}  // namespace

Table read_columns(std::span<const Column> columns, const RoleChooser& choose_roles) {
  Table table;
  table.source = kColumnsSource;
  table.format = "memory";
  table.header = header_of(columns);
  table.roles = choose_roles(table.header, table.source);

  std::vector<std::size_t> rows;
  for (std::size_t row = 0; row < columns.front().values.size(); ++row) {
    const auto lacks = [&](int column) { return std::isnan(stored_value(columns[column], row)); };
    if (std::ranges::none_of(table.roles.targets, lacks)) rows.push_back(row);
  }
  table.rows = std::ssize(rows);
  note_rows_without_target(table, std::ssize(columns.front().values) - table.rows);
  for (const int column : table.roles.targets)
    table.targets.push_back(copy_target(columns[column], table.header.name(column), rows));
  for (const int column : table.roles.features)
    table.types.push_back({columns[column].kind, spellings_of(columns[column])});

  std::vector<float> values;
  values.reserve(rows.size() * table.roles.features.size());
  for (const std::size_t row : rows) {
    for (const int column : table.roles.features)
      values.push_back(static_cast<float>(stored_value(columns[column], row)));
    if (table.roles.weight)
      table.weights.push_back(static_cast<float>(columns[*table.roles.weight].values[row]));
  }
  const std::span<const float> settled = settle_features(table, values);
  table.keep_floats(settled, std::move(values));
  table.check();
  return table;
}

}  // namespace sprintnn
