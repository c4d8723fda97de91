#include "formats/table/labels.hpp"

#include <fmt/format.h>

#include <numeric>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "data/table_builder.hpp"
#include "formats/table/array_table.hpp"
#include "formats/table/csv.hpp"
#include "formats/table/table_file.hpp"

namespace sprintnn {
namespace {

/// In the model's order if they have its names, and otherwise as they come.
std::vector<int> label_columns(const Header& header, std::span<const std::string> wanted) {
  std::vector<int> columns(header.columns);
  std::iota(columns.begin(), columns.end(), 0);
  if (!std::ranges::is_permutation(header.names, wanted)) return columns;
  for (std::size_t i = 0; i < wanted.size(); ++i)
    columns[i] = static_cast<int>(std::ranges::find(header.names, wanted[i]) - header.names.begin());
  return columns;
}

}  // namespace

LabelFile::LabelFile(const std::filesystem::path& path, const TableRequest& data_request,
                     std::span<const std::string> target_names, const Table& data)
    : request_{.choose_roles = {},
               .text = data_request.text,
               .schema = data_request.schema,
               .classes = data_request.classes} {
  // These describe the data's file alone.
  request_.text.separator = 0;
  request_.text.header.reset();
  InputStream stream(path);
  if (const std::optional<ArrayHeader> array = read_array_header(stream)) {
    read_array(stream, *array);
  } else {
    read_text(stream, target_names, data);
  }
  fields_->record_reading();
}

void LabelFile::read_array(InputStream& stream, const ArrayHeader& array) {
  table_.source = stream.name();
  table_.header.columns = checked_row_size(stream, array);
  if (array.shape.size() > 2) {
    fail<DataError>("{}: it holds images, not labels; the images go first, and their labels after --labels",
                    stream.name());
  }
  table_.roles.targets = label_columns(table_.header, {});
  Fields& fields = fields_.emplace(table_, request_);
  for (std::size_t i = 0; i < fields.size(); ++i) {
    fields.declare(fields[i], ColumnKind::number);
    names_.push_back(fields.size() == 1 ? "label" : fmt::format("target {}", i + 1));
  }
  if (array.kind != ElementKind::floating) kind_ = TargetKind::integer_file;
  read_array_rows(stream, array, [&](std::vector<double>& rows) {
    for (double& value : rows) value = fields.convert(fields[0], ColumnKind::number, value, 0);
    store(rows);
  });
}

void LabelFile::read_text(InputStream& stream, std::span<const std::string> target_names, const Table& data) {
  const auto has_decimal_comma = [](const Notation& notation) { return notation.decimal_comma == true; };
  const Schema* const schema = request_.schema;
  CsvHints hints{
      .for_model = schema != nullptr, .words = {request_.classes}, .missing = data.reading.missing};
  for (const std::string& name : target_names) hints.name_keys.insert(name_key(name));
  if (!request_.classes.empty()) hints.category_keys = hints.name_keys;
  hints.lone_decimal_commas = request_.text.decimal_comma.value_or(
      std::ranges::any_of(data.reading.features, has_decimal_comma) ||
      (schema != nullptr && schema->reading &&
       std::ranges::any_of(schema->reading->targets, has_decimal_comma)));
  TextStream text = open_text(stream, request_);
  const CsvLayout layout = read_layout(text, request_.text, hints);
  table_ = describe_csv(text, layout);
  table_.roles.targets = label_columns(table_.header, target_names);
  for (const int column : table_.roles.targets)
    names_.push_back(layout.names.empty() && layout.columns == 1 ? "label" : table_.header.name(column));
  read_csv_rows(text, layout, hints, table_, fields_.emplace(table_, request_),
                {[&](auto rows, auto) { store(rows); }}, request_.text.threads);
}

void LabelFile::store(std::span<const double> rows) {
  values_.write(rows);
  for (std::size_t at = 0; at < rows.size(); at += names_.size()) {
    if (rows_++ == 0) first_value_ = rows[at];
    like_first_ += rows[at] == first_value_ ? 1 : 0;
  }
}

/// A word above words shows itself to be a header only by not recurring, and by being one too many. While the
/// data's length is unknown, it must be none of the model's classes instead.
void LabelFile::drop_lone_header(const Table& batch, bool last) {
  const Field& field = (*fields_)[0];
  if (!table_.header.names.empty() || names_.size() != 1 || field.kind != ColumnKind::category ||
      like_first_ != 1)
    return;
  const std::string& word = field.dictionary.spellings()[static_cast<std::size_t>(first_value_)];
  if (last ? rows_ != batch.rows + 1
           : match_categories({&word, 1}, request_.classes).codes.front() != kUnknownCategory)
    return;
  names_.front() = word;
  values_.read(std::as_writable_bytes(std::span(&first_value_, 1)));
  --rows_;
}

void LabelFile::check_pairing(const Table& last_batch) const {
  const auto [above, below] = last_batch.empty_edges;
  const auto [own_above, own_below] = table_.empty_edges;
  if (rows_ != rows_paired_) {
    fail<DataError>("{} has {} rows, but {} has {}; check that the two belong together{}", last_batch.source,
                    rows_paired_, table_.source, rows_,
                    above + below + own_above + own_below > 0
                        ? ". Rows of empty cells count, except at the start and the end"
                        : "");
  }
  if (above != own_above && above + below == own_above + own_below) {
    fail<DataError>(
        "{} starts with {}, and {} with {}, so their rows may not pair up; write NA in those rows, or remove "
        "them",
        last_batch.source, count_of(above, "empty row"), table_.source, own_above);
  }
}

void LabelFile::attach(Table& batch, bool last) {
  if (rows_paired_ == 0) drop_lone_header(batch, last);
  rows_paired_ += batch.rows;
  if (last) check_pairing(batch);
  const std::size_t width = names_.size();
  // Rows beyond the labels are left out until the last batch tells how many there are.
  std::vector<double> values(batch.rows * width, NAN);
  values_.read(std::as_writable_bytes(std::span(values)));
  std::vector<Index> labelled;
  for (Index row = 0; row < batch.rows; ++row) {
    if (std::ranges::none_of(std::span(values).subspan(row * width, width),
                             [](double value) { return std::isnan(value); }))
      labelled.push_back(row);
  }
  rows_left_out_ += batch.rows - std::ssize(labelled);
  batch.targets.clear();
  if (std::ssize(labelled) < batch.rows) batch = batch.subset(labelled);
  for (std::size_t i = 0; i < width; ++i) {
    const Field& field = (*fields_)[i];
    TargetColumn& target = batch.targets.emplace_back(TargetColumn{.name = names_[i], .kind = kind_});
    for (const Index row : labelled) append_target(target, field, values[row * width + i]);
    // No flag declares the column of a labels file.
    for (const std::string& note : complete_target(target, *fields_, field, request_.schema != nullptr))
      batch.add_notes("the labels", {note.substr(0, note.rfind("; --categorical"))});
  }
  batch.reading.targets = table_.reading.targets;
  batch.source += " with " + table_.source;
  if (!last) return;
  for (const std::string& note : table_.notes)
    batch.notes.push_back(fmt::format("{} ({})", note, table_.source));
  note_rows_without_target(batch, rows_left_out_);
}

}  // namespace sprintnn
