#include "formats/table/array_table.hpp"

#include "data/array_layout.hpp"
#include "data/table_builder.hpp"
#include "formats/array/idx.hpp"
#include "formats/array/npy.hpp"

namespace sprintnn {
namespace {

template <class To>
std::vector<To> column_of(const std::vector<std::uint8_t>& values, int columns, int column) {
  std::vector<To> result(values.size() / columns);
  for (std::size_t row = 0; row < result.size(); ++row) result[row] = values[row * columns + column];
  return result;
}

/// Bytes stay bytes, and their features are packed in the memory that they were read into.
Table read_bytes(InputStream& stream, const ArrayHeader& array, Table table) {
  std::vector<std::uint8_t> values = read_elements<std::uint8_t>(stream, array);
  put_channels_first(table.header, values);
  table.rows = array.shape.front();
  table.types.resize(table.features());
  const int columns = table.header.columns;
  for (std::size_t i = 0; i < table.targets.size(); ++i)
    table.targets[i].numbers = column_of<double>(values, columns, table.roles.targets[i]);
  if (table.roles.weight) table.weights = column_of<float>(values, columns, *table.roles.weight);
  if (table.roles.split_key) table.split_keys = column_of<double>(values, columns, *table.roles.split_key);
  // Without names the features are in ascending order, so no value is overwritten before it is read.
  for (Index row = 0, kept = 0; table.features() < columns && row < table.rows; ++row) {
    for (const int column : table.roles.features) values[kept++] = values[row * columns + column];
  }
  values.resize(table.rows * table.features());
  table.bytes = std::move(values);
  return table;
}

}  // namespace

std::optional<ArrayHeader> read_array_header(InputStream& stream) {
  std::optional<ArrayHeader> header = read_npy_header(stream);
  return header ? header : read_idx_header(stream);
}

void read_array_rows(InputStream& stream, const ArrayHeader& array,
                     const std::function<void(std::vector<double>&)>& take) {
  constexpr Index kValuesAtOnce = 1 << 15;
  const Index columns = checked_row_size(stream, array);
  const Index rows = array.shape.front();
  std::vector<double> values;
  // In Fortran's order no row is whole before the end of the file.
  const std::string_view whole =
      array.column_major ? stream.take(rows * columns * array.element_bytes, "its values") : "";
  for (Index first = 0, count = 0; first < rows; first += count) {
    count = std::min(rows - first, ceil_div(kValuesAtOnce, columns));
    ArrayHeader part = array;
    part.shape.front() = count;
    std::string bytes;
    for (Index column = 0; array.column_major && column < columns; ++column)
      bytes.append(whole, (column * rows + first) * array.element_bytes, count * array.element_bytes);
    values = decode_elements(
        array.column_major ? bytes : stream.take(count * columns * array.element_bytes, "its values"), part);
    take(values);
  }
  require_array_end(stream, rows * columns);
}

Table read_array(InputStream& stream, const ArrayHeader& array, const TableRequest& request) {
  checked_row_size(stream, array);
  Table described;
  described.source = stream.name();
  described.format = array.format;
  described.header = array_header(array.shape);
  TableBuilder builder(std::move(described), request);
  Table& table = builder.table();
  const bool only_numbers = table.roles.categorical.empty() && table.reading.missing.empty() &&
                            table.offsets.empty() &&
                            std::ranges::count(table.types, ColumnType()) == std::ssize(table.types);
  if (array.holds_bytes() && only_numbers && !request.on_batch)
    return read_bytes(stream, array, std::move(table));
  read_array_rows(stream, array, [&](std::vector<double>& rows) {
    put_channels_first(table.header, rows);
    builder.append_numbers(rows);
  });
  return builder.finish();
}

}  // namespace sprintnn
