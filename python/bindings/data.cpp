// Arrays and frames as datasets. Targets are attached afterwards and as they are: Python has settled what the
// classes are, and some may have no row.
#include <numeric>

#include "bindings.hpp"
#include "core/fail.hpp"
#include "data/features.hpp"
#include "model/internals.hpp"

namespace sprintnn::python {
namespace {

/// Name, kind, categories, and whether it stays a category whatever it looks like.
using ColumnLabel = std::tuple<std::string, std::string, std::vector<std::string>, bool>;

Dataset from_array(const Contiguous<float>& rows, const std::vector<int>& picture) {
  Table table = table_of_numbers(static_cast<Index>(rows.shape(0)), static_cast<int>(rows.shape(1)), picture);
  table.keep_floats(span_of(rows), rows);
  without_gil([&] { table.check(); });
  return Internals::dataset(std::move(table));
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

Table table_of_numbers(Index rows, int columns, const std::vector<int>& picture) {
  Table table;
  table.source = "X";
  table.format = "memory";
  table.rows = rows;
  table.header.columns = columns;
  table.header.image = !picture.empty();
  if (table.header.image) table.header.picture = {picture.at(0), picture.at(1), picture.at(2)};
  table.roles.features.resize(table.header.columns);
  std::iota(table.roles.features.begin(), table.roles.features.end(), 0);
  table.types.resize(table.header.columns);
  return table;
}

void bind_data(nb::module_& module) {
  module.def("from_array", from_array);
  module.def("from_columns", from_columns, nb::arg(), nb::arg(), nb::arg().none());
  module.def("with_targets", with_targets, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
}

}  // namespace sprintnn::python
