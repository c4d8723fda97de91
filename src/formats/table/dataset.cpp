#include "sprintnn/dataset.hpp"

#include <nlohmann/json.hpp>
#include <numeric>

#include "core/fail.hpp"
#include "core/names.hpp"
#include "core/text.hpp"
#include "data/categories.hpp"
#include "data/known_derivatives.hpp"
#include "data/memory_columns.hpp"
#include "data/summary.hpp"
#include "formats/table/table_file.hpp"
#include "model/internals.hpp"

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
  check("groups", arrays.groups.size(), arrays.groups.size() == rows);
  check("times", arrays.times.size(), arrays.times.size() == rows);
  if (!arrays.groups.empty() && !arrays.times.empty()) fail<DataError>("give groups or times, not both");
}

Table table_of(const Arrays& arrays) {
  check_sizes(arrays);
  Table table;
  table.source = "the arrays";
  table.format = "memory";
  table.header.columns = static_cast<int>(arrays.columns);
  table.roles.features.resize(arrays.columns);
  std::iota(table.roles.features.begin(), table.roles.features.end(), 0);
  table.rows = static_cast<Index>(arrays.features.size() / arrays.columns);
  table.types.resize(arrays.columns);
  table.floats = arrays.features;
  if (!arrays.borrow) {
    std::vector<float> copy(arrays.features.begin(), arrays.features.end());
    const std::span<const float> values = copy;
    table.keep_floats(values, std::move(copy));
  }
  table.weights.assign(arrays.weights.begin(), arrays.weights.end());
  if (const auto keys = arrays.times.empty() ? arrays.groups : arrays.times; !keys.empty()) {
    table.roles.split_by = arrays.times.empty() ? SplitBy::group : SplitBy::time;
    table.split_keys.assign(keys.begin(), keys.end());
  }
  if (!arrays.labels.empty()) {
    TargetColumn& target =
        table.targets.emplace_back(TargetColumn{.name = "label", .kind = TargetKind::classes});
    Dictionary labels;
    for (const std::string& label : arrays.labels) target.codes.push_back(labels.add(label));
    target.spellings = labels.spellings();
    target.settle(Spelling::exact);
  }
  const Index outputs = std::ssize(arrays.targets) / table.rows;
  for (Index output = 0; output < outputs; ++output) {
    table.targets.push_back({.name = fmt::format("target {}", output + 1), .kind = TargetKind::numbers});
    for (Index row = 0; row < table.rows; ++row)
      table.targets.back().numbers.push_back(arrays.targets[row * outputs + output]);
  }
  if (!arrays.derivatives.empty()) set_derivatives(table, arrays.derivatives);
  table.check();
  return table;
}

TableRequest training_request(const LoadOptions& options) {
  return {
      .choose_roles = [&](const Header& header,
                          const std::string& source) { return roles_for_training(header, source, options); },
      .text = options.text};
}

/// Every column of the source, with what became of it.
nlohmann::ordered_json describe_columns(const Table& table) {
  std::vector<nlohmann::ordered_json> columns(table.header.columns);
  const auto set = [&](int column, std::string_view role, std::string_view kind, Index missing,
                       const std::string& values) {
    if (column == kAbsentColumn) return;
    columns[column] = {{"name", table.header.name(column)},
                       {"role", role},
                       {"kind", kind},
                       {"missing", missing},
                       {"values", values}};
  };
  for (int column = 0; column < table.header.columns; ++column) set(column, "left out", "", 0, "");
  for (const auto& [column, reason] : table.left_out) set(column, "left out", "", 0, std::string(reason));
  if (table.roles.weight) set(*table.roles.weight, "weight", "number", 0, "");
  const std::vector<FeatureSummary> summaries = summarize_features(table);
  for (int feature = 0; feature < table.features(); ++feature) {
    const ColumnType& type = table.types[feature];
    set(table.roles.features[feature], "feature", name_of(type.kind), summaries[feature].missing,
        describe_values(type, summaries[feature], table.offset(feature)));
  }
  for (std::size_t i = 0; i < table.roles.targets.size(); ++i) {
    const TargetColumn& target = table.targets[i];
    if (target.numbers.empty()) {
      set(table.roles.targets[i], "target", "category", 0,
          describe_values({ColumnKind::category, target.spellings}, {}));
    } else {
      const auto [least, greatest] = std::ranges::minmax(target.numbers);
      set(table.roles.targets[i], "target", "number", 0, fmt::format("{} to {}", least, greatest));
    }
  }
  return columns;
}

}  // namespace

Dataset::Dataset(std::shared_ptr<const Table> table) : table_(std::move(table)) {}

Dataset::Dataset(const Arrays& arrays) : Dataset(Internals::dataset(table_of(arrays))) {}

Dataset Dataset::load(const std::filesystem::path& path, const LoadOptions& options) {
  return Internals::dataset(with_derivatives_apart(
      read_table(path, training_request(options), {options.labels}), options.derivatives.size()));
}

Dataset Dataset::load(std::span<const Column> columns, const LoadOptions& options) {
  if (!options.labels.empty())
    fail<OptionError>("columns in memory hold their own targets; name them as the target");
  return Internals::dataset(
      with_derivatives_apart(read_columns(columns, training_request(options)), options.derivatives.size()));
}

const std::vector<std::string>& Dataset::notes() const { return table_->notes; }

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
  if (!table_->header.image) description["columns"] = describe_columns(*table_);
  description["notes"] = notes();
  return description.dump(-1, ' ', false, ordered_json::error_handler_t::replace);
}

}  // namespace sprintnn
