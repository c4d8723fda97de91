#include "data/known_derivatives.hpp"

#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "core/text.hpp"

namespace sprintnn {
namespace {

KnownDerivative derivative_named(const Table& table, const std::string& name) {
  const auto name_for = [&](int target, int column) {
    return fmt::format("d{}/d{}", table.targets[target].name, table.header.name(column));
  };
  for (int target = 0; target < std::ssize(table.targets); ++target) {
    for (int feature = 0; feature < table.features(); ++feature) {
      if (name != name_for(target, table.roles.features[feature])) continue;
      if (table.types[feature].kind == ColumnKind::number) return {target, feature};
      fail<DataError>("{}: {} is a derivative by a column that does not hold numbers; drop it", table.source,
                      in_quotes(name));
    }
    for (const auto& [column, reason] : table.left_out) {
      if (name != name_for(target, column)) continue;
      fail<DataError>("{}: {} is a derivative by a column that is left out as {}; drop it", table.source,
                      in_quotes(name), reason);
    }
  }
  fail<DataError>(
      "{}: the derivative {} must be named for a target and a feature, as {} is; rename it, or check "
      "--target",
      table.source, in_quotes(name), in_quotes(name_for(0, table.roles.features.front())));
}

}  // namespace

Table with_derivatives_apart(Table table, std::size_t count) {
  if (count == 0) return table;
  const std::vector<TargetColumn> columns(table.targets.end() - static_cast<Index>(count),
                                          table.targets.end());
  table.targets.resize(table.targets.size() - count);
  table.roles.targets.resize(table.targets.size());
  table.reading.targets.resize(std::min(table.reading.targets.size(), table.targets.size()));
  for (const TargetColumn& column : columns) {
    column.require_numbers(table.source);
    table.derivatives.push_back(derivative_named(table, column.name));
    table.derivatives.back().values = column.numbers;
  }
  return table;
}

void set_derivatives(Table& table, std::span<const double> values) {
  const Index each = std::ssize(table.targets) * table.features();
  if (std::ssize(values) != table.rows * each) {
    fail<DataError>("there are {} derivatives, and {} with {} and {} need {}", values.size(),
                    count_of(table.rows, "row"), count_of(std::ssize(table.targets), "target"),
                    count_of(table.features(), "feature"), table.rows * each);
  }
  const auto bad = std::ranges::find_if_not(values, [](double value) { return std::isfinite(value); });
  if (bad != values.end())
    fail<DataError>("a derivative in row {} is {}; correct it, or remove the row",
                    (bad - values.begin()) / each + 1, *bad);
  for (int i = 0; i < each; ++i) {
    table.derivatives.push_back({i / table.features(), i % table.features()});
    for (Index row = 0; row < table.rows; ++row)
      table.derivatives.back().values.push_back(values[row * each + i]);
  }
}

}  // namespace sprintnn
