#include "formats/table/table_file.hpp"

#include <numeric>

#include "core/fail.hpp"
#include "data/array_layout.hpp"
#include "data/features.hpp"
#include "formats/array/idx.hpp"
#include "formats/array/npy.hpp"
#include "formats/picture/picture_file.hpp"
#include "formats/picture/picture_folder.hpp"
#include "formats/table/csv.hpp"
#include "formats/table/libsvm.hpp"

namespace sprintnn {
namespace {

std::optional<ArrayHeader> read_array_header(InputStream& stream) {
  std::optional<ArrayHeader> header = read_npy_header(stream);
  return header ? header : read_idx_header(stream);
}

template <class To, class From>
std::vector<To> column_of(const std::vector<From>& values, int columns, int column) {
  std::vector<To> result(values.size() / columns);
  for (std::size_t row = 0; row < result.size(); ++row) result[row] = values[row * columns + column];
  return result;
}

/// Moves the targets and weights to the table, and returns the features, packed in the same memory.
template <class Value>
std::vector<Value> split_columns(std::vector<Value> values, Table& table) {
  const int columns = table.header.columns;
  for (const int column : table.roles.targets) {
    table.targets.push_back(
        {.name = table.header.name(column), .numbers = column_of<double>(values, columns, column)});
  }
  if (table.roles.weight) table.weights = column_of<float>(values, columns, *table.roles.weight);
  if (table.features() == columns) return values;
  // Without names the features are in ascending order, so no value is overwritten before it is read.
  std::size_t kept = 0;
  for (Index row = 0; row < table.rows; ++row) {
    for (const int column : table.roles.features) values[kept++] = values[row * columns + column];
  }
  values.resize(kept);
  return values;
}

template <class Value>
std::vector<Value> read_rows(InputStream& stream, const ArrayHeader& array, Table& table) {
  std::vector<Value> values = read_elements<Value>(stream, array);
  put_channels_first(table.header, values);
  return split_columns(std::move(values), table);
}

Table read_array(InputStream& stream, const ArrayHeader& array, const RoleChooser& choose_roles) {
  Table table;
  table.source = stream.name();
  table.format = array.format;
  checked_row_size(stream, array);
  table.header = array_header(array.shape);
  table.rows = array.shape.front();
  table.roles = choose_roles(table.header, table.source);
  table.types.resize(table.features());
  if (array.holds_bytes() && table.roles.categorical.empty() &&
      table.roles.expected.value_or(table.types) == table.types) {
    table.bytes = read_rows<std::uint8_t>(stream, array, table);
    return table;
  }
  std::vector<float> values = read_rows<float>(stream, array, table);
  const std::span<const float> settled = settle_features(table, values);
  table.keep_floats(settled, std::move(values));
  return table;
}

Table read_text(InputStream& stream, const RoleChooser& choose_roles, const TextOptions& options) {
  TextStream text(stream);
  return options.separator == 0 && looks_like_libsvm(text) ? read_libsvm(text, choose_roles)
                                                           : read_csv(text, choose_roles, options);
}

Table read_features(const std::filesystem::path& path, const RoleChooser& choose_roles,
                    const TextOptions& options, const std::optional<PictureFormat>& pictures) {
  if (std::error_code ignored; !is_directory(path, ignored)) {
    InputStream stream(path);
    if (const std::optional<ArrayHeader> array = read_array_header(stream))
      return read_array(stream, *array, choose_roles);
    if (!is_picture(stream)) return read_text(stream, choose_roles, options);
  }
  return read_pictures(path, choose_roles, pictures, options.threads);
}

std::vector<TargetColumn> read_array_labels(InputStream& stream, const ArrayHeader& array) {
  const int columns = checked_row_size(stream, array);
  if (array.shape.size() > 2) {
    fail<DataError>("{}: it holds images, not labels; the images go first, and their labels after --labels",
                    stream.name());
  }
  const std::vector<double> values = read_elements<double>(stream, array);
  std::vector<TargetColumn> targets(columns);
  for (int column = 0; column < columns; ++column) {
    targets[column] = {
        .name = columns == 1 ? "label" : fmt::format("target {}", column + 1),
        .numbers = column_of<double>(values, columns, column),
        .kind = array.kind == ElementKind::floating ? TargetKind::unknown : TargetKind::integer_file};
  }
  return targets;
}

std::vector<TargetColumn> read_csv_labels(InputStream& stream, Index rows, const TextOptions& options) {
  const auto all_are_targets = [](const Header& header, const std::string& /*source*/) {
    ColumnRoles roles{.features = {}, .targets = std::vector<int>(header.columns)};
    std::iota(roles.targets.begin(), roles.targets.end(), 0);
    return roles;
  };
  TextStream text(stream);
  Table table =
      read_csv(text, all_are_targets, {.decimal_comma = options.decimal_comma, .threads = options.threads});
  if (table.header.names.empty() && table.targets.size() == 1) {
    // A word above words shows itself to be a header only by being one too many, and by not recurring.
    TargetColumn& target = table.targets.front();
    target.name = "label";
    if (target.numbers.empty() && table.rows == rows + 1 &&
        std::ranges::count(target.codes, target.codes.front()) == 1) {
      target.name = target.spelling(0);
      target.codes.erase(target.codes.begin());
      target.settle();
    }
  }
  return std::move(table.targets);
}

}  // namespace

Table read_table(const std::filesystem::path& path, const RoleChooser& choose_roles,
                 const std::filesystem::path& labels, const TextOptions& options,
                 const std::optional<PictureFormat>& pictures) {
  Table table = read_features(path, choose_roles, options, pictures);
  if (!labels.empty()) {
    InputStream label_stream(labels);
    const std::optional<ArrayHeader> label_array = read_array_header(label_stream);
    table.targets = label_array ? read_array_labels(label_stream, *label_array)
                                : read_csv_labels(label_stream, table.rows, options);
    if (const Index rows = table.targets.front().rows(); rows != table.rows) {
      fail<DataError>("{} has {} rows, but {} has {}; check that the two belong together", table.source,
                      table.rows, labels.string(), rows);
    }
    table.source += " with " + labels.string();
  }
  table.check();
  return table;
}

}  // namespace sprintnn
