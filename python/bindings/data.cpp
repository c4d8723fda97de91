// Arrays and frames as datasets. Targets are attached afterwards and as they are: Python has settled what the
// classes are, and some may have no row.
#include <numeric>

#include "bindings.hpp"
#include "core/fail.hpp"
#include "data/array_layout.hpp"
#include "data/known_derivatives.hpp"
#include "data/memory_columns.hpp"
#include "data/table_builder.hpp"
#include "formats/table/model_data.hpp"
#include "model/internals.hpp"

namespace sprintnn::python {
namespace {

/// Name, kind, words, and for dates whether they have a zone.
using ColumnLabel = std::tuple<std::string, std::string, std::vector<std::string>, std::optional<bool>>;

/// With no model, every column is a feature, and the `declared` ones stay categories whatever they look like.
TableRequest request_of(const BoundModel* bound, const ReadOptions& options, std::vector<int> declared = {}) {
  TableRequest request{
      .choose_roles = [declared = std::move(declared)](const Header& header, const std::string&) {
        ColumnRoles roles{.features = std::vector<int>(header.columns), .categorical = declared};
        std::iota(roles.features.begin(), roles.features.end(), 0);
        return roles;
      }};
  if (bound != nullptr) request = request_for(Internals::fitted(bound->model), options);
  request.poll = signal_check();
  return request;
}

Dataset finished(Table table, const BoundModel* bound, const ReadOptions& options) {
  return bound != nullptr ? dataset_for(Internals::fitted(bound->model), std::move(table), options)
                          : Internals::dataset(std::move(table));
}

Dataset from_array(const Contiguous<float>& rows, const std::vector<Index>& axes, const BoundModel* bound,
                   const nb::dict& reading) {
  Table table = table_of_numbers(static_cast<Index>(rows.shape(0)), static_cast<int>(rows.shape(1)), axes);
  table.keep_floats(span_of(rows), rows);
  without_gil([&] { table.check(); });
  return dataset_of_array(std::move(table), bound, reading);
}

/// Copies the rows, and so can take offsets from them before they are rounded.
Dataset from_float64(const Contiguous<double>& rows, const BoundModel* bound, const nb::dict& reading) {
  constexpr Index kValuesAtOnce = 1 << 15;
  const ReadOptions options = read_options_of(reading);
  const TableRequest request = request_of(bound, options);
  const auto columns = static_cast<int>(rows.shape(1));
  const nb::gil_scoped_release released;
  Table described = table_of_numbers(0, columns, {});
  described.types.clear();
  TableBuilder builder(std::move(described), request);
  const std::size_t step = ceil_div(kValuesAtOnce, columns) * columns;
  for (std::size_t at = 0; at < rows.size(); at += step)
    builder.append_numbers(span_of(rows).subspan(at, std::min(step, rows.size() - at)));
  Table table = builder.finish(false);
  table.check();
  return finished(std::move(table), bound, options);
}

/// `values` has a row for each column. With a model, the columns are matched to its features.
Dataset from_columns(const Contiguous<double>& values, const std::vector<ColumnLabel>& labels,
                     const BoundModel* bound, const nb::dict& reading) {
  std::vector<Column> columns;
  std::vector<std::optional<bool>> zones;
  std::vector<int> declared;
  const std::size_t rows = values.shape(1);
  for (const auto& [name, kind_name, words, zoned] : labels) {
    const auto kind =
        static_cast<ColumnKind>(std::ranges::find(kColumnKindNames, kind_name) - kColumnKindNames.begin());
    if (kind == ColumnKind::category) declared.push_back(static_cast<int>(columns.size()));
    columns.push_back({name, kind, span_of(values).subspan(columns.size() * rows, rows), words});
    zones.push_back(zoned);
  }
  const ReadOptions options = read_options_of(reading);
  const TableRequest request = request_of(bound, options, std::move(declared));
  return without_gil([&] { return finished(read_columns(columns, request, zones), bound, options); });
}

/// `targets` has a row for each target: its numbers, or else indices into `classes`.
Dataset with_targets(const Dataset& data, const Contiguous<double>& targets,
                     const std::vector<std::string>& names, const std::vector<std::string>& classes,
                     const std::optional<Contiguous<float>>& weights) {
  Table table = Internals::table(data);
  if (targets.size() != names.size() * data.rows() || (weights && weights->size() != data.rows()))
    fail<DataError>("the targets or the weights do not fit the {} rows of X", data.rows());
  for (const std::string& name : names) {
    const auto values = span_of(targets).subspan(table.targets.size() * data.rows(), data.rows());
    TargetColumn& target = table.targets.emplace_back(TargetColumn{name, classes});
    target.kind = classes.empty() ? TargetKind::numbers : TargetKind::classes;
    if (classes.empty()) {
      target.numbers.assign(values.begin(), values.end());
    } else {
      target.codes.assign(values.begin(), values.end());
    }
  }
  if (weights) table.weights.assign(weights->data(), weights->data() + weights->size());
  without_gil([&] { table.check(); });
  return Internals::dataset(std::move(table));
}

Dataset with_split_keys(const Dataset& data, const Contiguous<double>& keys, bool are_times) {
  Table table = Internals::table(data);
  if (keys.size() != data.rows())
    fail<DataError>("the groups or the times do not fit the {} rows of X", data.rows());
  table.roles.split_by = are_times ? SplitBy::time : SplitBy::group;
  table.split_keys.assign(keys.data(), keys.data() + keys.size());
  without_gil([&] { table.check(); });
  return Internals::dataset(std::move(table));
}

Dataset with_derivatives(const Dataset& data, const Contiguous<double>& values) {
  Table table = Internals::table(data);
  set_derivatives(table, {values.data(), values.size()});
  return Internals::dataset(std::move(table));
}

}  // namespace

Table table_of_numbers(Index rows, int columns, const std::vector<Index>& axes) {
  Table table;
  table.source = "X";
  table.format = "memory";
  table.rows = rows;
  std::vector<Index> shape = axes.empty() ? std::vector<Index>{columns} : axes;
  shape.insert(shape.begin(), rows);
  table.header = array_header(shape);
  table.roles.features.resize(table.header.columns);
  std::iota(table.roles.features.begin(), table.roles.features.end(), 0);
  table.types.resize(table.header.columns);
  return table;
}

Dataset dataset_of_array(Table table, const BoundModel* bound, const nb::dict& reading) {
  if (std::optional<Table> arranged = arranged_as(table, table.header.picture)) {
    // The shape alone shows that the channels are last, which needs no note.
    arranged->notes = table.notes;
    table = std::move(*arranged);
  }
  return finished(std::move(table), bound, read_options_of(reading));
}

ReadOptions read_options_of(const nb::dict& reading) {
  const auto either = [&](const char* key, std::string_view no, std::string_view yes) -> std::optional<bool> {
    std::optional<std::string> choice;
    read_option(reading, key, choice);
    if (choice && choice != no && choice != yes)
      fail<OptionError>("{} must be '{}' or '{}', not {}", key, no, yes, in_quotes(*choice));
    return choice ? std::optional(choice == yes) : std::nullopt;
  };
  ReadOptions options{.text = {.decimal_comma = either("decimal", "point", "comma"),
                               .day_first = either("dates", "mdy", "dmy")},
                      .refuse_gaps = either("gaps", "fill", "error").value_or(false)};
  read_option(reading, "separator", options.text.separator);
  read_option(reading, "header", options.text.header);
  read_option(reading, "missing", options.text.missing);
  read_option(reading, "encoding", options.text.encoding);
  return options;
}

void bind_data(nb::module_& module) {
  module.def("from_array", from_array, nb::arg(), nb::arg(), nb::arg().none(), nb::arg());
  module.def("from_float64", from_float64, nb::arg(), nb::arg().none(), nb::arg());
  module.def("from_columns", from_columns, nb::arg(), nb::arg(), nb::arg().none(), nb::arg());
  module.def("with_derivatives", with_derivatives);
  module.def("with_split_keys", with_split_keys);
  module.def("with_targets", with_targets, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
}

}  // namespace sprintnn::python
