#include "formats/matrix/matrix_csv.hpp"

#include <numeric>

#include "core/fail.hpp"
#include "formats/table/csv.hpp"

namespace sprintnn {

MatrixArray<double> read_csv_matrix(InputStream& stream, const TextOptions& options,
                                    std::vector<std::string>& notes) {
  TextStream text(stream, options.encoding);
  const CsvHints hints{.lone_decimal_commas = options.decimal_comma == true, .numbers_only = true};
  const CsvLayout layout = read_layout(text, options, hints);
  Table table = describe_csv(text, layout);
  // Data frames are saved with their row numbers under an empty name.
  const int row_names = layout.columns > 1 && !layout.names.empty() && layout.names.front().empty() ? 1 : 0;
  if (row_names > 0)
    table.notes.emplace_back("Left out the first column, which has no name, as the rows' names");
  table.roles.features.resize(layout.columns - row_names);
  std::iota(table.roles.features.begin(), table.roles.features.end(), row_names);

  const TableRequest request{.choose_roles = {}, .text = options, .numbers_only = true};
  Fields fields(table, request);
  std::vector<double> values;
  read_csv_rows(text, layout, hints, table, fields,
                {[&](auto rows, auto) { values.insert(values.end(), rows.begin(), rows.end()); }},
                options.threads);
  if (values.empty())
    fail<DataError>("{}: it holds no numbers; give a row of the matrix on each line", text.name());
  notes = std::move(table.notes);
  return {{std::ssize(values) / table.features(), table.features()}, std::move(values)};
}

}  // namespace sprintnn
