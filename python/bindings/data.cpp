// Arrays and frames as datasets. Targets are attached afterwards and as they are: Python has settled what the
// classes are, and some may have no row.
#include <numeric>

#include "bindings.hpp"
#include "core/fail.hpp"
#include "data/array_layout.hpp"
#include "data/features.hpp"
#include "model/internals.hpp"
#include "model/picture_layout.hpp"

namespace sprintnn::python {
namespace {

/// Name, kind, categories, and whether it stays a category whatever it looks like.
using ColumnLabel = std::tuple<std::string, std::string, std::vector<std::string>, bool>;

Dataset from_array(const Contiguous<float>& rows, const std::vector<Index>& axes, const BoundModel* bound) {
  Table table = table_of_numbers(static_cast<Index>(rows.shape(0)), static_cast<int>(rows.shape(1)), axes);
  table.keep_floats(span_of(rows), rows);
  without_gil([&] { table.check(); });
  return dataset_of_array(std::move(table), bound);
}

/// `values` has a row for each column. With a model, the columns are matched to its features.
Dataset from_columns(const Contiguous<double>& values, const std::vector<ColumnLabel>& labels,
                     const BoundModel* bound) {
  std::vector<Column> columns;
  ColumnRoles roles;
  const std::size_t rows = values.shape(1);
  for (const auto& [name, kind, categories, forced] : labels) {
    if (forced) roles.categorical.push_back(static_cast<int>(columns.size()));
    roles.features.push_back(static_cast<int>(columns.size()));
    columns.push_back(
        {name, static_cast<ColumnKind>(std::ranges::find(kColumnKindNames, kind) - kColumnKindNames.begin()),
         span_of(values).subspan(columns.size() * rows, rows), categories});
  }
  const nb::gil_scoped_release released;
  if (bound != nullptr) return bound->model.read(columns);
  return Internals::dataset(read_columns(columns, [&](const Header&, const std::string&) { return roles; }));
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

Dataset dataset_of_array(Table table, const BoundModel* bound) {
  if (std::optional<Table> arranged = arranged_as(table, table.header.picture)) {
    // The shape alone shows that the channels are last, which needs no note.
    arranged->notes = table.notes;
    table = std::move(*arranged);
  }
  if (bound != nullptr) fit_picture_layout(Internals::fitted(bound->model), table);
  return Internals::dataset(std::move(table));
}

void bind_data(nb::module_& module) {
  module.def("from_array", from_array, nb::arg(), nb::arg(), nb::arg().none());
  module.def("from_columns", from_columns, nb::arg(), nb::arg(), nb::arg().none());
  module.def("with_targets", with_targets, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
}

}  // namespace sprintnn::python
