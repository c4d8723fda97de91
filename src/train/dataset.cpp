#include "sprintnn/dataset.hpp"

#include <nlohmann/json.hpp>
#include <numeric>

#include "core/fail.hpp"
#include "io/table_file.hpp"
#include "train/internals.hpp"

namespace sprintnn {
namespace {

void check_sizes(const Arrays& arrays) {
  if (arrays.columns == 0 || arrays.features.empty() || arrays.features.size() % arrays.columns != 0) {
    fail<DataError>("{} features do not make whole rows of {} columns", arrays.features.size(),
                    arrays.columns);
  }
  const std::size_t rows = arrays.features.size() / arrays.columns;
  if (!arrays.labels.empty() && !arrays.targets.empty()) fail<DataError>("give labels or targets, not both");
  const auto check = [&](const char* what, std::size_t size, bool fits) {
    if (size != 0 && !fits) fail<DataError>("{} {} do not fit {} rows of features", size, what, rows);
  };
  check("labels", arrays.labels.size(), arrays.labels.size() == rows);
  check("targets", arrays.targets.size(), arrays.targets.size() % rows == 0);
  check("weights", arrays.weights.size(), arrays.weights.size() == rows);
}

Table copy_arrays(const Arrays& arrays) {
  check_sizes(arrays);
  Table table;
  table.source = "the arrays";
  table.format = "memory";
  table.header.columns = static_cast<int>(arrays.columns);
  table.roles.features.resize(arrays.columns);
  std::iota(table.roles.features.begin(), table.roles.features.end(), 0);
  table.rows = static_cast<Index>(arrays.features.size() / arrays.columns);
  table.floats.assign(arrays.features.begin(), arrays.features.end());
  table.weights.assign(arrays.weights.begin(), arrays.weights.end());
  if (!arrays.labels.empty()) {
    table.targets.push_back({.name = "label",
                             .cells = {arrays.labels.begin(), arrays.labels.end()},
                             .kind = TargetKind::classes});
    table.targets.back().parse_cells();
  }
  const Index outputs = std::ssize(arrays.targets) / table.rows;
  for (Index output = 0; output < outputs; ++output) {
    table.targets.push_back({.name = fmt::format("target {}", output + 1), .kind = TargetKind::numbers});
    for (Index row = 0; row < table.rows; ++row)
      table.targets.back().numbers.push_back(arrays.targets[row * outputs + output]);
  }
  table.check();
  return table;
}

}  // namespace

Dataset::Dataset(std::shared_ptr<const Table> table) : table_(std::move(table)) {}

Dataset::Dataset(const Arrays& arrays) : Dataset(Internals::dataset(copy_arrays(arrays))) {}

Dataset Dataset::load(const std::filesystem::path& path, const LoadOptions& options) {
  const auto choose = [&](const Header& header, const std::string& source) {
    return roles_for_training(header, source, options);
  };
  return Internals::dataset(read_table(path, choose, options.labels));
}

std::size_t Dataset::rows() const { return table_->rows; }

std::size_t Dataset::features() const { return table_->features(); }

std::string Dataset::describe() const {
  using nlohmann::ordered_json;
  ordered_json description{{"kind", "data"},
                           {"format", table_->format},
                           {"rows", rows()},
                           {"features", features()},
                           {"feature_names", table_->header.names_of(table_->roles.features)},
                           {"stored_as", table_->bytes.empty() ? "float32" : "uint8"},
                           {"weighted", !table_->weights.empty()},
                           {"targets", ordered_json::array()}};
  for (const TargetColumn& target : table_->targets) description["targets"].push_back(target.name);
  if (!table_->targets.empty()) {
    const Task task = guess_task(*table_);
    description["task"] = name_of(task);
    if (task == Task::classify) description["classes"] = classes_of(table_->targets.front());
  }
  return description.dump(-1, ' ', false, ordered_json::error_handler_t::replace);
}

}  // namespace sprintnn
