#include "sprintnn/model.hpp"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <numeric>

#include "core/fail.hpp"
#include "core/finite.hpp"
#include "core/names.hpp"
#include "core/text.hpp"
#include "data/categories.hpp"
#include "data/features.hpp"
#include "devices/devices.hpp"
#include "formats/model/model_file.hpp"
#include "formats/onnx/onnx_file.hpp"
#include "formats/table/table_file.hpp"
#include "model/input_encoding.hpp"
#include "model/internals.hpp"
#include "model/metrics.hpp"
#include "model/picture_layout.hpp"
#include "net/description.hpp"

namespace sprintnn {
namespace {

void check_features(const FittedModel& model, const Table& table) {
  const Schema& schema = model.schema;
  if (table.types.size() != schema.types.size()) {
    fail<DataError>("{}: it has {} features, but the model takes {}; read it with Model::read", table.source,
                    table.features(), schema.types.size());
  }
  const std::vector<std::string> given = table.header.names_of(table.roles.features);
  const std::vector<std::string> needed = schema.header.names_of(schema.roles.features);
  if (!given.empty() && !needed.empty() && !table.header.sparse &&
      !std::ranges::equal(given, needed, {}, name_key, name_key)) {
    fail<DataError>(
        "{}: its features have other names or another order than the model's; read it with Model::read",
        table.source);
  }
  for (int feature = 0; feature < table.features(); ++feature) {
    const ColumnType& type = table.types[feature];
    if (type == schema.types[feature] ||
        (type == ColumnType() && schema.types[feature].kind == ColumnKind::boolean))
      continue;
    fail<DataError>("{}: {} has another kind or other categories than the model's; read it with Model::read",
                    table.source, table.header.describe(table.roles.features[feature]));
  }
}

ChosenDevice device_for(const FittedModel& model, const Table& table, const Execution& execution) {
  const auto rows = static_cast<double>(table.rows);
  JobSize size;
  for (const Member& member : model.members) {
    size.multiply_adds += rows * member.network.multiply_adds();
    size.bytes += table.feature_bytes() + rows * member.network.outputs() * sizeof(float);
  }
  return choose_device(execution, size);
}

/// Calls `visit(at, value)` with each decoded value of each row.
template <class Visit>
void predict_with(const Member& member, const InputMap& map, const TargetEncoding& encoding,
                  const Table& table, const ChosenDevice& device, Visit visit) {
  const auto engine = make_engine({member.network, map}, device);
  engine->write(State::weights, member.parameters);
  engine->bind(table.samples());
  engine->predict({.count = table.rows});
  const std::span<const float> outputs = engine->outputs();
  const Index width = encoding.outputs();
  std::vector<float> values(encoding.columns().size());
  for (Index row = 0; row < table.rows; ++row) {
    if (!all_finite(outputs.subspan(row * width, width))) {
      fail<DataError>(
          "{}, row {}: the prediction overflows; check the row for values far outside the training data",
          table.source, row + 1);
    }
    encoding.decode(outputs.subspan(row * width, width), values);
    for (std::size_t i = 0; i < values.size(); ++i) visit(row * values.size() + i, values[i]);
  }
}

/// Says which labels were matched to a class of another spelling.
Dataset with_label_notes(Table table, const TargetEncoding& encoding) {
  if (!encoding.classes.empty() && table.targets.size() == 1)
    table.add_notes("the labels", match_categories(table.targets.front().spellings, encoding.classes).notes);
  return Internals::dataset(std::move(table));
}

}  // namespace

InputMap input_map_for(const FittedModel& model, const Table& table) {
  check_features(model, table);
  return model.input_map.is_plain() && table.has_missing() ? allowing_missing(model.input_map)
                                                           : model.input_map;
}

Model::Model(std::shared_ptr<const FittedModel> fitted) : fitted_(std::move(fitted)) {}

Model Model::load(const std::filesystem::path& path) { return Internals::model(read_any_model(path)); }

void Model::save(const std::filesystem::path& path) const { write_any_model(path, *fitted_); }

Dataset Model::read(const std::filesystem::path& path, const ReadOptions& options) const {
  const auto match = [&](const Header& header, const std::string& source) {
    // The subfolders of a folder of pictures hold its targets.
    const bool in_columns = options.targets && options.labels.empty() && !is_directory(path);
    ColumnRoles roles = fitted_->schema.match(header, source, in_columns);
    // Words among numbered classes are classes too.
    if (!std::ranges::all_of(classes(),
                             [](const std::string& name) { return parse_number(name).has_value(); }))
      roles.categorical = roles.targets;
    return roles;
  };
  Table table = read_table(path, match, options.labels, options.text, fitted_->pictures);
  fit_picture_layout(*fitted_, table);
  return with_label_notes(std::move(table), fitted_->targets);
}

Dataset Model::read(std::span<const Column> columns, const ReadOptions& options) const {
  if (!options.labels.empty())
    fail<OptionError>("columns in memory hold their own targets; give no file of labels");
  const auto match = [&](const Header& header, const std::string& source) {
    return fitted_->schema.match(header, source, options.targets);
  };
  return with_label_notes(read_columns(columns, match), fitted_->targets);
}

Predictions Model::predict(const Dataset& data, const Execution& execution) const {
  const FittedModel& model = *fitted_;
  const Dataset arranged = in_layout_of(model, data);
  const Table& table = Internals::table(arranged);
  const InputMap map = input_map_for(model, table);
  const ChosenDevice device = device_for(model, table, execution);
  const std::size_t columns = model.targets.columns().size();
  Predictions result{data.rows(), model.targets.columns(), std::vector<float>(data.rows() * columns), {}};
  if (task() == Task::regress && members() > 1) result.spreads.resize(result.values.size());
  // Welford's running mean and sum of squares, which keep their digits where the members nearly agree.
  float count = 0;
  for (const Member& member : model.members) {
    ++count;
    predict_with(member, map, model.targets, table, device, [&](std::size_t at, float value) {
      const float deviation = value - result.values[at];
      result.values[at] += deviation / count;
      if (!result.spreads.empty())
        result.spreads[at] = std::hypot(result.spreads[at], deviation * std::sqrt((count - 1) / count));
    });
  }
  for (float& spread : result.spreads) spread /= std::sqrt(count - 1);
  for (std::size_t row = 0; task() == Task::classify && row < result.rows; ++row) {
    const std::span<const float> values = std::span(result.values).subspan(row * columns, columns);
    result.classes.push_back(static_cast<int>(std::ranges::max_element(values) - values.begin()));
  }
  return result;
}

Metrics Model::evaluate(const Dataset& data, const Execution& execution) const {
  const Table& table = Internals::table(data);
  const TargetEncoding targets = table.targets.size() == 1
                                     ? fitted_->targets.as_class_scores().value_or(fitted_->targets)
                                     : fitted_->targets;
  const EncodedTargets encoded = targets.encode(table);
  ScoredRows scored{std::vector<Index>(table.rows), predict(data, execution).values};
  std::iota(scored.rows.begin(), scored.rows.end(), 0);
  return measure(targets, table, encoded, scored);
}

std::size_t Model::members() const { return fitted_->members.size(); }

Task Model::task() const { return fitted_->targets.task(); }

const std::vector<std::string>& Model::targets() const { return fitted_->targets.names; }

const std::vector<std::string>& Model::classes() const { return fitted_->targets.classes; }

std::string Model::describe() const {
  using nlohmann::ordered_json;
  const Network& first = fitted_->members.front().network;
  std::size_t parameters = 0;
  for (const Member& member : fitted_->members) parameters += member.parameters.size();
  ordered_json description{{"kind", "model"},
                           {"task", name_of(task())},
                           {"features", fitted_->schema.types.size()},
                           {"feature_names", fitted_->schema.header.names_of(fitted_->schema.roles.features)},
                           {"inputs", first.inputs()},
                           {"members", members()},
                           {"layers", describe_layers(first)},
                           {"parameters", parameters},
                           {"targets", targets()}};
  if (!first.picture().empty()) description["picture"] = first.picture().text();
  if (task() == Task::classify) description["classes"] = fitted_->targets.classes;
  return description.dump();
}

}  // namespace sprintnn
