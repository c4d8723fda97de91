#include "sprintnn/model.hpp"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "backend/devices.hpp"
#include "core/fail.hpp"
#include "io/network_spec.hpp"
#include "data/features.hpp"
#include "io/table_file.hpp"
#include "train/internals.hpp"
#include "train/metrics.hpp"

namespace sprintnn {
namespace {

void check_features(const FittedModel& model, const Table& table) {
  if (table.features() != model.network.inputs) {
    fail<DataError>("{}: it has {} features, but the model takes {}; read it with Model::read", table.source,
                    table.features(), model.network.inputs);
  }
  if (const MapShape& picture = table.header.picture;
      !picture.empty() && !model.network.layers.front().is_dense() && model.schema.header.image &&
      picture != model.network.picture) {
    fail<DataError>("{}: its pictures are {}, but the model takes {}", table.source, picture.text(),
                    model.network.picture.text());
  }
  const std::vector<std::string> given = table.header.names_of(table.roles.features);
  const std::vector<std::string> needed = model.schema.header.names_of(model.schema.roles.features);
  if (!given.empty() && !needed.empty() && given != needed) {
    fail<DataError>(
        "{}: its features have other names or another order than the model's; read it with Model::read",
        table.source);
  }
}

std::vector<float> network_outputs(const FittedModel& model, const Table& table, const Execution& execution) {
  check_features(model, table);
  const auto rows = static_cast<double>(table.rows);
  const JobSize size{.multiply_adds = rows * model.network.multiply_adds(),
                     .bytes = table.feature_bytes() + rows * model.network.outputs() * sizeof(float),
                     .cpu_only = missing_on_gpu(model.network)};
  const auto engine = make_engine({model.network, model.scaling}, choose_device(execution, size));
  engine->write(State::weights, model.parameters);
  engine->bind({.rows = table.rows, .floats = table.floats, .bytes = table.bytes});
  engine->predict({.count = table.rows});
  const std::span<const float> outputs = engine->outputs();
  const auto overflowed = std::ranges::find_if(outputs, [](float value) { return !std::isfinite(value); });
  if (overflowed != outputs.end()) {
    fail<DataError>(
        "{}, row {}: the prediction overflows; check the row for values far outside the training data",
        table.source, (overflowed - outputs.begin()) / model.network.outputs() + 1);
  }
  return {outputs.begin(), outputs.end()};
}

}  // namespace

Model::Model(std::shared_ptr<const FittedModel> fitted) : fitted_(std::move(fitted)) {}

Model Model::load(const std::filesystem::path& path) { return Internals::model(read_model(path)); }

void Model::save(const std::filesystem::path& path) const { write_model(path, *fitted_); }

Dataset Model::read(const std::filesystem::path& path, const ReadOptions& options) const {
  const auto match = [&](const Header& header, const std::string& source) {
    return fitted_->schema.match(header, source, options.targets && options.labels.empty());
  };
  return Internals::dataset(read_table(path, match, options.labels, options.text));
}

Dataset Model::read(std::span<const Column> columns, const ReadOptions& options) const {
  const auto match = [&](const Header& header, const std::string& source) {
    return fitted_->schema.match(header, source, options.targets);
  };
  return Internals::dataset(read_columns(columns, match));
}

Predictions Model::predict(const Dataset& data, const Execution& execution) const {
  const TargetEncoding& encoding = fitted_->targets;
  const std::vector<float> outputs = network_outputs(*fitted_, Internals::table(data), execution);
  const std::size_t width = encoding.outputs();
  const std::size_t columns = encoding.columns().size();
  Predictions result{data.rows(), encoding.columns(), std::vector<float>(data.rows() * columns), {}};
  for (std::size_t row = 0; row < result.rows; ++row) {
    const std::span<float> values = std::span(result.values).subspan(row * columns, columns);
    encoding.decode(std::span(outputs).subspan(row * width, width), values);
    if (task() == Task::classify)
      result.classes.push_back(static_cast<int>(std::ranges::max_element(values) - values.begin()));
  }
  return result;
}

Metrics Model::evaluate(const Dataset& data, const Execution& execution) const {
  const Table& table = Internals::table(data);
  const EncodedTargets encoded = fitted_->targets.encode(table);
  return measure(fitted_->targets, table, encoded, {.count = table.rows},
                 network_outputs(*fitted_, table, execution));
}

Task Model::task() const { return fitted_->targets.task(); }

const std::vector<std::string>& Model::targets() const { return fitted_->targets.names; }

const std::vector<std::string>& Model::classes() const { return fitted_->targets.classes; }

std::string Model::describe() const {
  using nlohmann::ordered_json;
  ordered_json description{{"kind", "model"},
                           {"task", name_of(task())},
                           {"features", fitted_->network.inputs},
                           {"feature_names", fitted_->schema.header.names_of(fitted_->schema.roles.features)},
                           {"layers", describe_layers(fitted_->network)},
                           {"parameters", fitted_->parameters.size()},
                           {"targets", targets()}};
  if (!fitted_->network.picture.empty()) description["picture"] = fitted_->network.picture.text();
  if (task() == Task::classify) description["classes"] = fitted_->targets.classes;
  return description.dump();
}

}  // namespace sprintnn
