#include "formats/table/csv_rows.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "core/text.hpp"
#include "data/cells.hpp"
#include "formats/table/short_decimal.hpp"

namespace sprintnn {
namespace {

bool fits_float(std::optional<double> value) { return value && std::abs(*value) <= FLT_MAX; }

std::string cell_problem(const CellFormat& format, std::string_view cell) {
  CellFormat other = format;
  other.decimal_comma = !format.decimal_comma;
  other.day_first = !format.day_first;
  const std::string shown = in_quotes(cell);
  if (format.read(cell) || is_one_of(cell, {"inf", "-inf", "+inf", "infinity", "-infinity"}))
    return fmt::format("{} is not a finite float32 number; correct it, or list it under --missing", shown);
  if (other.read(cell)) {
    return fmt::format("{} is not written like the column's other {}s; correct it, or set {}", shown,
                       name_of(format.kind), format.kind == ColumnKind::date ? "--dates" : "--decimal");
  }
  return fmt::format(
      "{} is not a {}; correct it, list it under --missing, or train with the column under --categorical or "
      "--drop",
      shown, name_of(format.kind));
}

}  // namespace

bool CsvFields::is_missing(const CsvField& field, std::string_view cell) const {
  const bool has_words = !field.format || field.format->kind == ColumnKind::category;
  return (has_words ? sprintnn::is_missing(cell) : is_missing_value(cell)) ||
         std::ranges::find(missing, cell) != missing.end();
}

void CsvPiece::parse(std::string_view text, const CsvLayout& layout, const CsvFields& fields) {
  text_ = text;
  rows = 0;
  rows_without_target = 0;
  comments = 0;
  features.clear();
  others.clear();
  deferred.clear();
  CsvSplitter& splitter = splitter_.emplace(text, layout.separator);
  while (!fault && splitter.next()) {
    if (splitter.is_comment(layout.columns)) {
      ++comments;
    } else if (splitter.problem() != nullptr) {
      fault = {splitter.lines_before(), nullptr, splitter.problem()};
    } else if (!layout.fits(splitter.cells())) {
      fault = {splitter.lines_before(), nullptr,
               fmt::format("it has {}, but the table has {}; remove any note, quote cells that hold the "
                           "separator, or name that with --separator",
                           count_of(std::ssize(splitter.cells()), "cell"),
                           count_of(static_cast<Index>(layout.columns), "column"))};
    } else {
      parse_row(fields);
    }
  }
}

void CsvPiece::parse_row(const CsvFields& fields) {
  const Cells& cells = splitter_->cells();
  for (std::size_t i = fields.features; i < fields.all.size(); ++i) {
    const CsvField& field = fields.all[i];
    if (!fields.is_missing(field, cells[field.column])) continue;
    // Labels in a file of their own must stay in step with their rows.
    if (i >= fields.features + fields.targets || fields.features == 0)
      fault = {splitter_->lines_before(), &field, "the value is missing; fill it in, or remove the row"};
    ++rows_without_target;
    return;
  }
  for (std::size_t i = 0; i < fields.all.size(); ++i) {
    const CsvField& field = fields.all[i];
    const std::string_view cell = cells[field.column];
    double value = field.decimal_mark != 0 ? short_decimal(cell, field.decimal_mark, text_) : NAN;
    if (std::isnan(value)) value = value_of(cell, fields, i);
    if (i < fields.features) {
      features.push_back(static_cast<float>(value));
    } else {
      others.push_back(value);
    }
  }
  ++rows;
}

double CsvPiece::value_of(std::string_view cell, const CsvFields& fields, std::size_t index) {
  const CsvField& field = fields.all[index];
  const bool ready = field.format && !field.coded;
  if (field.coded) {
    if (const int code = field.dictionary.find(cell); code != kUnknownCategory) return code;
  } else if (ready && (fields.missing.empty() || !fields.is_missing(field, cell))) {
    if (const std::optional<double> value = field.format->read(cell); fits_float(value)) return *value;
  }
  if (fields.is_missing(field, cell)) return NAN;
  if (!ready) deferred.push_back({{cell, splitter_->lines_before()}, index, rows});
  if (ready && !fault) fault = {splitter_->lines_before(), &field, cell_problem(*field.format, cell)};
  return NAN;
}

std::optional<CsvFault> CsvPiece::resolve(const Deferred& deferred_cell, CsvFields& fields) {
  const auto& [cell, index, row] = deferred_cell;
  CsvField& field = fields.all[index];
  const bool is_feature = index < fields.features;
  if (is_feature && fields.is_missing(field, cell.text)) return std::nullopt;
  const std::optional<double> value =
      field.coded ? field.dictionary.add(cell.text) : field.format->read(cell.text);
  if (!fits_float(value)) return CsvFault{cell.line, &field, cell_problem(*field.format, cell.text)};
  if (field.dictionary.size() > kMostCategories)
    return CsvFault{cell.line, &field, fmt::format("it has over {} categories; use --drop", kMostCategories)};
  if (is_feature) {
    features[row * fields.features + index] = static_cast<float>(*value);
  } else {
    others[row * (fields.all.size() - fields.features) + index - fields.features] = *value;
  }
  return std::nullopt;
}

}  // namespace sprintnn
