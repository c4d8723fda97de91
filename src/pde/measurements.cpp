#include "pde/measurements.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "data/name_index.hpp"
#include "formats/table/table_file.hpp"

namespace sprintnn::pde {
namespace {

/// Past the last column if there is none. The case may differ, unless that spells another name, as T and t
/// do.
int column_named(const std::string& name, const Header& header, const PdeProblem& problem) {
  Header candidates = header;
  for (std::string& spelt : candidates.names) {
    const bool is_variable = std::ranges::count(problem.outputs, spelt) > 0 ||
                             std::ranges::count(problem.inputs, spelt, &PdeProblem::Input::name) > 0;
    if (is_variable && spelt != name) spelt.clear();
  }
  return NameIndex(candidates).find(name).value_or(static_cast<int>(header.names.size()));
}

}  // namespace

Group read_measurements(System& system) {
  const PdeProblem& problem = system.problem;
  Group group{Group::Kind::data, "'data'"};
  std::vector<int> measured;
  // All the columns are read as targets, which keep float64 and are never left out.
  const auto choose_roles = [&](const Header& header, const std::string& source) {
    const auto column_of = [&](const std::string& name) { return column_named(name, header, problem); };
    ColumnRoles roles;
    for (const PdeProblem::Input& input : problem.inputs) roles.targets.push_back(column_of(input.name));
    measured.clear();
    for (int output = 0; output < system.outputs(); ++output) {
      if (column_of(problem.outputs[output]) == std::ssize(header.names)) continue;
      measured.push_back(output);
      roles.targets.push_back(column_of(problem.outputs[output]));
    }
    if (measured.empty() || std::ranges::max(roles.targets) == std::ssize(header.names)) {
      fail<DataError>("{}: its first line must name every input of {} and at least one output, and has {}",
                      source, problem.source, list_in_quotes(header.names, 12));
    }
    return roles;
  };
  const Table table = read_table(problem.data, {.choose_roles = choose_roles, .text = {.header = true}}, {});
  for (const TargetColumn& column : table.targets) column.require_numbers(table.source);
  for (const std::string& note : table.notes)
    system.notes.push_back(fmt::format("{} ({})", note, table.source));
  for (Index row = 0; row < table.rows; ++row) {
    for (const TargetColumn& column : table.targets) group.rows.push_back(column.numbers[row]);
    for (int input = 0; input < system.inputs(); ++input) {
      const auto& [name, low, high] = problem.inputs[input];
      // Rounding in the file may put a point of the edge just outside.
      const double slack = 1e-3 * (high - low);
      if (const double value = table.targets[input].numbers[row];
          value < low - slack || value > high + slack) {
        fail<DataError>("{}, row {}: {} = {} lies outside [{}, {}]; remove the row, or widen the input",
                        table.source, row + 1, name, value, low, high);
      }
    }
  }
  for (int column = system.inputs(); const int output : measured) {
    group.residuals.push_back(system.symbols.output(output) - system.symbols.column(column++));
    group.names.push_back("the data of " + problem.outputs[output]);
  }
  return group;
}

}  // namespace sprintnn::pde
