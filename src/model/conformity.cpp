#include "model/conformity.hpp"

#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "data/offsets.hpp"
#include "model/input_encoding.hpp"
#include "model/internals.hpp"
#include "model/picture_layout.hpp"

namespace sprintnn {
namespace {

void check_names(const Schema& schema, const Table& table) {
  const std::vector<std::string> given = table.header.names_of(table.roles.features);
  const std::vector<std::string> needed = schema.header.names_of(schema.roles.features);
  if (given.empty() || needed.empty() || table.header.sparse || given == needed) return;
  const auto is_alike = [&](const std::string& own, const std::string& wanted) {
    return own == wanted ||
           (name_key(own) == name_key(wanted) && std::ranges::find(needed, own) == needed.end());
  };
  if (!std::ranges::equal(given, needed, is_alike)) {
    fail<DataError>(
        "{}: its features have other names or another order than the model's; read it with Model::read",
        table.source);
  }
}

/// Training leaves out the rows of weight 0, so its own table may have categories that the model lacks.
void check_features(const Schema& schema, const Table& table) {
  if (table.types.size() != schema.types.size()) {
    fail<DataError>("{}: it has {} features, but the model takes {}; read it with Model::read", table.source,
                    table.features(), schema.types.size());
  }
  check_names(schema, table);
  for (int feature = 0; feature < table.features(); ++feature) {
    const ColumnType& type = table.types[feature];
    const ColumnType& wanted = schema.types[feature];
    if (type == wanted || (type == ColumnType() && wanted.kind == ColumnKind::boolean) ||
        (type.kind == wanted.kind && !table.weights.empty())) {
      continue;
    }
    fail<DataError>("{}: {} has another kind or other categories than the model's; read it with Model::read",
                    table.source, table.header.describe(table.roles.features[feature]));
  }
}

void recode(const StridedColumn& column, const ColumnType& from, const ColumnType& to, Spelling rule) {
  CategoryMatcher matcher(to.categories, rule);
  std::vector<int> codes;
  codes.reserve(from.categories.size());
  for (const std::string& category : from.categories) codes.push_back(matcher.find(category));
  for (Index row = 0; row < column.rows(); ++row) {
    if (column[row] >= 0) column[row] = static_cast<float>(codes[static_cast<std::size_t>(column[row])]);
  }
}

}  // namespace

std::optional<Table> with_values_for(const FittedModel& model, const Table& table) {
  const Schema& schema = model.schema;
  check_features(schema, table);
  const bool has_own_missing = table.roles.for_model || !table.reading.missing.empty();
  const std::vector<double> missing =
      schema.reading && !has_own_missing ? schema.reading->missing_numbers() : std::vector<double>();
  if (missing.empty() && table.offsets == schema.offsets &&
      std::ranges::equal(table.types, schema.types, {}, &ColumnType::categories, &ColumnType::categories)) {
    return std::nullopt;
  }
  std::vector<float> values = table.copy_features({.count = table.rows});
  Table changed = table;
  changed.on_gpu = nullptr;
  changed.bytes = {};
  changed.types = schema.types;
  changed.offsets = schema.offsets;
  changed.roles.for_model = true;
  for (int feature = 0; feature < table.features(); ++feature) {
    const StridedColumn column{values, feature, table.features()};
    const ColumnType& type = table.types[feature];
    if (type.categories != schema.types[feature].categories)
      recode(column, type, schema.types[feature],
             schema.reading ? schema.reading->features[feature].spelling : Spelling::any_number);
    for (Index row = 0; type.kind == ColumnKind::number && !missing.empty() && row < table.rows; ++row) {
      if (is_missing_number(column[row] + table.offset(feature), missing)) column[row] = NAN;
    }
    change_offset(column, type.kind, table.offset(feature), changed.offset(feature));
  }
  const std::span<const float> view = values;
  changed.keep_floats(view, std::move(values));
  return changed;
}

Dataset conformed(const FittedModel& model, const Dataset& data) {
  Dataset arranged = in_layout_of(model, data);
  std::optional<Table> changed = with_values_for(model, Internals::table(arranged));
  return changed ? Internals::dataset(std::move(*changed)) : arranged;
}

InputMap input_map_for(const FittedModel& model, const Table& table) {
  return model.input_map.is_plain() && table.has_missing() ? allowing_missing(model.input_map)
                                                           : model.input_map;
}

}  // namespace sprintnn
