#include "data/memory_columns.hpp"

#include <cmath>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "data/table_builder.hpp"

namespace sprintnn {
namespace {

constexpr const char* kColumnsSource = "the columns";

Header header_of(std::span<const Column> columns) {
  if (columns.empty()) fail<DataError>("there are no columns; give at least one");
  Header header{.columns = static_cast<int>(columns.size())};
  for (const Column& column : columns) header.names.push_back(column.name);
  if (std::ranges::all_of(header.names, &std::string::empty)) header.names = {};
  for (int index = 0; index < header.columns; ++index) {
    const Column& column = columns[index];
    if (column.values.size() != columns.front().values.size()) {
      fail<DataError>("{}: {} has {} values, but the first has {}", kColumnsSource, header.describe(index),
                      column.values.size(), columns.front().values.size());
    }
    if (column.kind == ColumnKind::number || column.kind == ColumnKind::date) continue;
    const auto count = static_cast<double>(column.kind == ColumnKind::boolean ? 2 : column.categories.size());
    const auto bad = std::ranges::find_if(column.values, [&](double code) {
      return !std::isnan(code) && (code < 0 || code >= count || code != std::floor(code));
    });
    if (bad == column.values.end()) continue;
    fail<DataError>("{}, row {}, {}: {} is not a whole number below {}; use NaN for a missing value",
                    kColumnsSource, bad - column.values.begin() + 1, header.describe(index), *bad, count);
  }
  return header;
}

/// One column on its way into a field. Each of its words is read once, however many rows have it.
class ColumnReader {
 public:
  ColumnReader(const Column& column, Fields& fields, Field& field, bool for_model)
      : column_(column), fields_(fields), field_(field), words_(column.categories) {
    static const std::array<std::string, 2> kTruths{"False", "True"};
    const bool truths = column.kind == ColumnKind::boolean && field.role == Field::Role::target;
    const bool listed = field.notation.spelling == Spelling::exact && !for_model;
    if (truths) words_ = kTruths;
    has_words_ = truths || column.kind == ColumnKind::category || column.kind == ColumnKind::text;
    if (!has_words_) {
      fields.declare(field, column.kind);
    } else if (column.kind != ColumnKind::text && !for_model && !field.kind) {
      field.kind = ColumnKind::category;
      field.coded = true;
      field.notation.spelling = Spelling::exact;
    }
    values_.resize(has_words_ ? words_.size() : 0);
    // Unlike NA or Null, a question mark names nothing, so it is a category only where the user lists the
    // column.
    const auto unnamed = std::ranges::find(words_, "?");
    if (has_words_ && unnamed != words_.end() && !listed && std::ranges::count(field.present_words, "?") == 0)
      values_[unnamed - words_.begin()] = NAN;
  }

  /// The first rows, in which words count as often as they occur, and then each word that is new.
  [[nodiscard]] std::vector<SampledCell> sample() const {
    constexpr Index kRowsSampled = 1 << 16;
    std::vector<SampledCell> cells;
    std::vector<bool> seen(words_.size());
    for (Index row = 0; has_words_ && Fields::is_open(field_) && row < std::ssize(column_.values); ++row) {
      if (std::isnan(column_.values[row])) continue;
      const auto code = static_cast<std::size_t>(column_.values[row]);
      if (seen[code] && row >= kRowsSampled) continue;
      seen[code] = true;
      if (const std::string_view word = trim(words_[code]); !fields_.is_missing(field_, word))
        cells.push_back({word, row + 1});
    }
    return cells;
  }

  double value(Index row) {
    const double given = column_.values[row];
    if (!has_words_)
      return fields_.convert(field_, column_.kind,
                             column_.kind == ColumnKind::date ? given / kSecondsInDay : given, row + 1);
    if (std::isnan(given)) return NAN;
    const auto code = static_cast<std::size_t>(given);
    if (!values_[code]) values_[code] = fields_.resolve(field_, {trim(words_[code]), row + 1});
    return *values_[code];
  }

 private:
  const Column& column_;
  Fields& fields_;
  Field& field_;
  std::span<const std::string> words_;
  bool has_words_ = false;
  std::vector<std::optional<double>> values_;
};

bool has_fractions(const Column& column) {
  return column.kind == ColumnKind::number &&
         std::ranges::any_of(column.values, [](double value) { return value - std::floor(value) > 0; });
}

}  // namespace

Table read_columns(std::span<const Column> columns, const TableRequest& request,
                   std::span<const std::optional<bool>> zoned) {
  constexpr Index kValuesAtOnce = 1 << 16;
  Table described;
  described.source = kColumnsSource;
  described.format = "memory";
  described.header = header_of(columns);
  TableBuilder builder(std::move(described), request);
  Fields& fields = builder.fields();
  std::vector<ColumnReader> readers;
  CellSamples samples;
  for (std::size_t i = 0; i < fields.size(); ++i) {
    Field& field = fields[i];
    if (!zoned.empty()) field.notation.zoned = zoned[field.column];
    samples.push_back(
        readers.emplace_back(columns[field.column], fields, field, request.schema != nullptr).sample());
  }
  // Whatever parsed those numbers would have parsed decimal commas too, had the file been written so.
  if (!std::ranges::all_of(samples, &std::vector<SampledCell>::empty) &&
      std::ranges::any_of(columns, has_fractions))
    fields.add_decimal_point();
  fields.settle(samples);

  const Index rows = std::ssize(columns.front().values);
  const Index width = std::ssize(readers);
  std::vector<double> block;
  for (Index first = 0, count = 0; first < rows; first += count) {
    count = std::min(rows - first, ceil_div(kValuesAtOnce, width));
    block.resize(count * width);
    for (Index i = 0; i < width; ++i) {
      for (Index row = 0; row < count; ++row) block[row * width + i] = readers[i].value(first + row);
    }
    builder.append(block);
    builder.deliver();
  }
  Table table = builder.finish();
  table.check();
  return table;
}

}  // namespace sprintnn
