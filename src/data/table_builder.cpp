#include "data/table_builder.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "data/features.hpp"

namespace sprintnn {
namespace {

Table with_roles(Table table, const TableRequest& request) {
  table.number_repeated_names();
  table.roles = request.choose_roles(table.header, table.source);
  return table;
}

void require_times(const Table& table, const Field& field) {
  if (field.kind == ColumnKind::number || field.kind == ColumnKind::date) return;
  fail<DataError>(
      "{}: --split-by-time needs dates or numbers, and {} holds neither; write times such as 2024-01-31",
      table.source, table.header.describe(field.column));
}

}  // namespace

TableBuilder::TableBuilder(Table table, const TableRequest& request)
    : table_(with_roles(std::move(table), request)), request_(request), fields_(table_, request) {
  for (const int column : table_.roles.targets) table_.targets.push_back({table_.header.name(column)});
  for (const std::string& wanted : request.keep) {
    kept_columns_.push_back(find_column(table_.header, table_.source, wanted));
    table_.kept_names.push_back(table_.header.name(kept_columns_.back()));
  }
  if (request.schema == nullptr) return;
  table_.types = request.schema->types;
  table_.offsets = request.schema->offsets;
}

void TableBuilder::start() {
  if (std::exchange(started_, true) || table_.header.image) return;
  for (int feature = 0; feature < table_.features(); ++feature) {
    if (request_.schema == nullptr || table_.offset(feature) != 0 ||
        fields_[feature].kind == ColumnKind::date || fields_[feature].kind == ColumnKind::category) {
      watched_.push_back(feature);
    }
  }
  if (request_.schema == nullptr) fitters_.resize(table_.features());
  unknown_rows_.resize(table_.features());
}

void TableBuilder::append(std::span<const double> rows, std::span<const std::string_view> kept) {
  start();
  const std::size_t width = fields_.size();
  const std::size_t features = table_.features();
  const std::size_t count = rows.size() / width;
  values_.resize((table_.rows + count) * features);
  for (std::size_t i = 0; i < count; ++i) {
    const std::span<const double> row = rows.subspan(i * width, width);
    if (std::ranges::any_of(row.subspan(features, table_.targets.size()),
                            [](double value) { return std::isnan(value); })) {
      ++rows_without_target_;
      continue;
    }
    append_row(row, values_.values().subspan(table_.rows * features, features));
    for (std::size_t k = 0; k < kept_columns_.size(); ++k)
      table_.kept.emplace_back(kept[i * kept_columns_.size() + k]);
    ++table_.rows;
  }
  values_.resize(table_.rows * features);
  if (fitters_.empty()) return;
  std::erase_if(watched_, [&](int feature) {
    const std::optional<ColumnKind> kind = fields_[feature].kind;
    if (kind == ColumnKind::category || kind == ColumnKind::boolean) return true;
    if (kind) fitters_[feature].update(column(feature), *kind);
    return kind == ColumnKind::number && fitters_[feature].is_plain();
  });
}

void TableBuilder::append_row(std::span<const double> row, std::span<float> features) {
  for (std::size_t i = 0; i < features.size(); ++i) features[i] = static_cast<float>(row[i]);
  for (const int feature : watched_) {
    const ColumnKind kind = fields_[feature].kind.value_or(ColumnKind::number);
    if (kind == ColumnKind::category) {
      unknown_rows_[feature] += row[feature] == kUnknownCategory ? 1 : 0;
    } else {
      features[feature] = fitters_.empty() ? stored_value(kind, row[feature], table_.offset(feature))
                                           : fitters_[feature].add(kind, row[feature], table_.rows);
    }
  }
  for (std::size_t i = 0; i < table_.targets.size(); ++i)
    append_target(table_.targets[i], fields_[features.size() + i], row[features.size() + i]);
  if (table_.roles.weight)
    table_.weights.push_back(static_cast<float>(row[features.size() + table_.targets.size()]));
  if (table_.roles.split_key) table_.split_keys.push_back(row.back());
}

void TableBuilder::append_numbers(std::span<const double> rows) {
  for (std::size_t i = 0; !started_ && i < fields_.size(); ++i)
    fields_.declare(fields_[i], ColumnKind::number);
  const std::size_t columns = table_.header.columns;
  const bool has_missing_words = !table_.reading.missing.empty();
  std::vector<double> values(rows.size() / columns * fields_.size());
  std::vector<std::string> kept;
  for (std::size_t start = 0, at = 0; start < rows.size(); start += columns) {
    ++rows_seen_;
    for (std::size_t i = 0; i < fields_.size(); ++i) {
      Field& field = fields_[i];
      const double value = field.column == kAbsentColumn ? 0 : rows[start + field.column];
      const bool as_it_is = field.kind == ColumnKind::number && !has_missing_words;
      values[at++] = as_it_is ? value : fields_.convert(field, ColumnKind::number, value, rows_seen_);
    }
    for (const int column : kept_columns_)
      kept.push_back(spell_value(ColumnKind::number, rows[start + column]));
  }
  append(values, std::vector<std::string_view>(kept.begin(), kept.end()));
  deliver();
}

void TableBuilder::deliver() {
  if (request_.poll) request_.poll();
  table_.floats = values_.values();
  if (!request_.on_batch || table_.rows == 0 || !request_.is_batch(table_)) return;
  std::vector<std::string> kept = std::exchange(table_.kept, {});
  Table batch = table_;
  batch.kept = std::move(kept);
  batch.notes.clear();
  for (std::size_t i = 0; i < batch.targets.size(); ++i) {
    complete_target(batch.targets[i], fields_, fields_[batch.features() + i], true);
    table_.targets[i] = {batch.targets[i].name};
  }
  request_.on_batch(std::move(batch));
  table_.first_row += std::exchange(table_.rows, 0);
  values_.resize(0);
}

void TableBuilder::note_matches() {
  constexpr std::size_t kShown = 3;
  for (const int feature : watched_) {
    const Field& field = fields_[feature];
    if (!field.matcher) continue;
    std::vector<std::string> notes = field.matcher->notes();
    if (unknown_rows_[feature] > 0) {
      notes.push_back(fmt::format(
          "the model has never seen {}{}, and takes that as unknown in {}",
          list_in_quotes(std::span(field.unknown).first(std::min(kShown, field.unknown.size()))),
          field.unknown.size() > kShown ? " and more" : "", count_of(unknown_rows_[feature], "row")));
    }
    table_.add_notes(table_.header.describe(field.column), notes);
  }
}

Table TableBuilder::finish(bool judge) {
  start();
  note_rows_without_target(table_, rows_without_target_);
  if (table_.roles.split_by == SplitBy::time && table_.rows > 0)
    require_times(table_, fields_[fields_.size() - 1]);
  fields_.record_reading();
  const bool for_model = request_.schema != nullptr;
  for (std::size_t i = 0; i < table_.targets.size(); ++i) {
    const Field& field = fields_[table_.features() + i];
    table_.add_notes(table_.header.describe(field.column),
                     complete_target(table_.targets[i], fields_, field, for_model));
  }
  std::span<float> values = values_.values();
  if (for_model) {
    note_matches();
  } else {
    for (int feature = 0; feature < table_.features(); ++feature)
      table_.types.push_back(
          {fields_[feature].kind.value_or(ColumnKind::number), fields_.spellings(fields_[feature])});
    table_.offsets.resize(table_.features());
    for (const int feature : watched_)
      table_.offsets[feature] = fitters_[feature].finish(column(feature), table_.types[feature].kind);
    if (table_.rows > 0) values = settle_features(table_, values, judge && !table_.header.image);
    if (std::ranges::count(table_.offsets, 0.0) == std::ssize(table_.offsets)) table_.offsets.clear();
  }
  table_.keep_floats(values, std::move(values_));
  return std::move(table_);
}

void append_target(TargetColumn& target, const Field& field, double value) {
  if (field.coded) {
    target.codes.push_back(static_cast<int>(value));
  } else {
    target.numbers.push_back(value);
  }
}

std::vector<std::string> complete_target(TargetColumn& target, const Fields& fields, const Field& field,
                                         bool for_model) {
  const bool declared = field.notation.spelling == Spelling::exact;
  if (declared) target.kind = TargetKind::classes;
  target.spellings = fields.spellings(field);
  // A model's classes decide which of its labels are one.
  return target.settle(declared || for_model ? std::optional(Spelling::exact) : std::nullopt);
}

void note_rows_without_target(Table& table, Index rows) {
  if (rows > 0 && table.first_row + table.rows == 0)
    fail<DataError>("{}: the target is missing in every row; check --target", table.source);
  if (rows > 0)
    table.notes.push_back(fmt::format("Left out {} whose target is missing", count_of(rows, "row")));
}

}  // namespace sprintnn
