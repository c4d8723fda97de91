#include "data/fields.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cfloat>

#include "core/fail.hpp"
#include "core/text.hpp"

namespace sprintnn {
namespace {

const Reading* trained_reading(const TableRequest& request) {
  return request.schema != nullptr && request.schema->reading ? &*request.schema->reading : nullptr;
}

Convention::Setting convention_setting(const Table& table, const TableRequest& request, ColumnKind kind) {
  const char separator = table.reading.separator;
  const Reading* const trained = trained_reading(request);
  return {.kind = kind,
          .told = kind == ColumnKind::number ? request.text.decimal_comma : request.text.day_first,
          .separator = separator,
          .resembles_training = trained != nullptr && (separator == trained->separator || separator == 0 ||
                                                       trained->separator == 0 || table.header.columns == 1),
          .matrix = request.numbers_only};
}

}  // namespace

Fields::Fields(Table& table, const TableRequest& request)
    : table_(table),
      request_(request),
      largest_(request.numbers_only ? DBL_MAX : FLT_MAX),
      decimals_(convention_setting(table, request, ColumnKind::number)),
      dates_(convention_setting(table, request, ColumnKind::date)) {
  const Reading* const trained = trained_reading(request);
  table.reading.missing =
      request.text.missing.empty() && trained != nullptr ? trained->missing : request.text.missing;
  missing_numbers_ = table.reading.missing_numbers();
  const ColumnRoles& roles = table.roles;
  for (std::size_t i = 0; i < roles.features.size(); ++i)
    add_field(roles.features[i], Field::Role::feature, i);
  for (std::size_t i = 0; i < roles.targets.size(); ++i) add_field(roles.targets[i], Field::Role::target, i);
  if (roles.weight) add_field(*roles.weight, Field::Role::weight, 0);
  if (roles.split_key) add_field(*roles.split_key, Field::Role::split_key, 0);
}

void Fields::add_field(int column, Field::Role role, std::size_t index) {
  Field& field = fields_.emplace_back(Field{.column = column, .role = role});
  const bool is_feature = role == Field::Role::feature;
  if (role == Field::Role::weight || request_.numbers_only) field.kind = ColumnKind::number;
  if (role == Field::Role::split_key ? table_.roles.split_by == SplitBy::group
                                     : table_.roles.is_categorical(column)) {
    field.kind = ColumnKind::category;
    field.notation.spelling = Spelling::exact;
  }
  if (request_.schema != nullptr && (is_feature || role == Field::Role::target)) {
    const Reading* const reading = trained_reading(request_);
    if (reading != nullptr && index < (is_feature ? reading->features : reading->targets).size())
      field.trained = &(is_feature ? reading->features : reading->targets)[index];
    const std::span<const std::string> words =
        is_feature ? request_.schema->types[index].categories : request_.classes;
    std::ranges::copy_if(words, std::back_inserter(field.present_words), is_missing_value);
    if (is_feature) {
      field.kind = request_.schema->types[index].kind;
      // Format 1 merged categories that are equal as numbers, so its models must find them so.
      field.notation.spelling = field.trained != nullptr ? field.trained->spelling : Spelling::any_number;
      if (field.kind == ColumnKind::category) field.matcher.emplace(words, field.notation.spelling);
    } else if (!std::ranges::all_of(words,
                                    [](const std::string& word) { return parse_number(word).has_value(); })) {
      field.kind = ColumnKind::category;
    }
  }
  field.coded = field.kind == ColumnKind::category;
}

bool Fields::is_missing(const Field& field, std::string_view cell) const {
  if (request_.numbers_only) return false;
  const std::vector<std::string>& words = table_.reading.missing;
  if (cell.empty() || std::ranges::find(words, cell) != words.end()) return true;
  if (field.notation.spelling == Spelling::exact) return false;
  const bool has_words = field.kind.value_or(ColumnKind::category) == ColumnKind::category;
  return (has_words ? sprintnn::is_missing(cell) : is_missing_value(cell)) &&
         std::ranges::find(field.present_words, cell) == field.present_words.end();
}

bool Fields::is_open(const Field& field) {
  if (field.kind == ColumnKind::category) return false;
  return !field.surveyed || (field.kind == ColumnKind::number && !field.notation.decimal_comma) ||
         (field.kind == ColumnKind::date && !field.notation.day_first);
}

double Fields::read_written(const Field& field, std::string_view cell) const {
  if (const int code = field.coded ? field.dictionary.find(cell) : kUnknownCategory; code != kUnknownCategory)
    return field.matcher ? field.known_codes[code] : code;
  if (is_missing(field, cell)) return NAN;
  if (field.coded || !field.surveyed) return kDeclined;
  if (field.kind == ColumnKind::date && !field.notation.day_first) {
    const std::optional<WrittenDate> date = parse_date(cell, false);
    return date && !date->needs_order ? date->days : kDeclined;
  }
  if (is_open(field) && cell.find_first_of(".,") != std::string_view::npos) return kDeclined;
  return parse(field, cell).value_or(kDeclined);
}

std::optional<double> Fields::parse(const Field& field, std::string_view cell) const {
  const Notation& notation = field.notation;
  if (field.kind == ColumnKind::date) {
    const std::optional<WrittenDate> date = parse_date(cell, notation.day_first.value_or(false));
    return date ? std::optional(date->days) : std::nullopt;
  }
  if (field.kind == ColumnKind::boolean) {
    if (const std::optional<bool> truth = parse_boolean(cell)) return *truth;
    const std::optional<double> number = parse_written_number(cell, cell.find(',') != std::string_view::npos);
    return number == 0 || number == 1 ? number : std::nullopt;
  }
  cell = without_unit(cell, notation.unit);
  const std::optional<double> number = parse_written_number(cell, notation.decimal_comma.value_or(false));
  if (!number || std::abs(*number) > largest_) return std::nullopt;
  if (const std::string_view symbol = symbol_of(cell); !symbol.empty() && symbol != notation.symbol)
    return std::nullopt;
  return is_missing_number(*number, missing_numbers_) ? NAN : *number;
}

double Fields::resolve(Field& field, const SampledCell& cell) {
  if (const double value = read(field, cell.text); value != kDeclined) return value;
  if (field.kind == ColumnKind::category) return code_of(field, cell);
  Notation& notation = field.notation;
  const std::string_view bare = without_unit(cell.text, notation.unit);
  const bool has_trained_unit = field.trained != nullptr && !field.trained->unit.empty();
  if (field.kind == ColumnKind::number && notation.symbol.empty() && !has_trained_unit && is_number(bare)) {
    notation.symbol = symbol_of(bare);
    if (notation.symbol == "%" && request_.schema != nullptr)
      note(field, fmt::format("read {} and the like as fractions of 1", in_quotes(cell.text)));
  }
  const std::optional<double> value = parse(field, cell.text);
  // A word among numbered classes is a class too, but a number in another unit is a mistake.
  const bool is_word = !value && !is_number(bare) && (notation.unit.empty() || unit_in(cell.text).empty());
  if (field.coded && (value ? !std::isnan(*value) : is_word)) return code_of(field, cell);
  if (!value) fail<DataError>("{}: {}", place(field, cell.line), problem_with(field, cell.text));
  return *value;
}

double Fields::code_of(Field& field, const SampledCell& cell) {
  if (!field.matcher) {
    if (field.dictionary.size() == kMostCategories)
      fail<DataError>("{}: it has over {} categories; use --drop", place(field, cell.line), kMostCategories);
    return field.dictionary.add(cell.text);
  }
  constexpr std::size_t kUnknownShown = 4;
  // A stream may bring a new word in every row, so only so many are remembered.
  constexpr int kMostRemembered = 1 << 16;
  const int code = field.matcher->find(cell.text);
  if (code == kUnknownCategory && field.unknown.size() < kUnknownShown) field.unknown.emplace_back(cell.text);
  if (code != kUnknownCategory || field.dictionary.size() < kMostRemembered) {
    field.dictionary.add(cell.text);
    field.known_codes.push_back(code);
  }
  return code;
}

std::string Fields::problem_with(const Field& field, std::string_view cell) const {
  const std::string shown = in_quotes(cell);
  const Notation& notation = field.notation;
  const bool number = field.kind == ColumnKind::number;
  const std::string_view own = unit_in(cell);
  const std::string& usual = notation.unit.empty() ? notation.symbol : notation.unit;
  if (number && !own.empty() && !usual.empty() && own != notation.unit && own != notation.symbol) {
    return fmt::format("{} is in {}, but {} {}; convert the values to one unit", shown, in_quotes(own),
                       field.trained != nullptr ? "the model takes" : "the rows above are in",
                       in_quotes(usual));
  }
  const auto is_read = [&](bool second) {
    return number ? parse_written_number(without_unit(cell, notation.unit), second).has_value()
                  : field.kind == ColumnKind::date && parse_date(cell, second);
  };
  const bool second = (number ? notation.decimal_comma : notation.day_first).value_or(false);
  if (!is_read(second) && is_read(!second)) {
    return fmt::format("{} is not written like the column's other {}s; correct it, or set {}", shown,
                       name_of(*field.kind), number ? "--decimal" : "--dates");
  }
  if (request_.numbers_only)
    return fmt::format("{} is not a finite number; give one in every cell, without NaN or row labels", shown);
  if (is_read(second) || is_one_of(cell, {"inf", "-inf", "+inf", "infinity", "-infinity"}))
    return fmt::format("{} is not a finite float32 number; correct it, or list it under --missing", shown);
  return fmt::format(
      "{} is not a {}; correct it, list it under --missing, or train with the column under --categorical or "
      "--drop",
      shown, name_of(*field.kind));
}

void Fields::declare(Field& field, ColumnKind given) {
  field.surveyed = true;
  if (field.role == Field::Role::split_key) {
    field.kind = given;
    field.coded = false;
  } else if (field.role != Field::Role::feature) {
    if (given == ColumnKind::date)
      fail<DataError>("{}: {} holds dates, and must be numbers; convert it", table_.source,
                      table_.header.describe(field.column));
    field.kind = ColumnKind::number;
    field.coded = false;
  } else if (field.kind == ColumnKind::category) {
    // A value has no spelling, so 7 is the category that a file wrote as 007.
    field.notation.spelling = Spelling::any_number;
    if (field.matcher)
      field.matcher.emplace(request_.schema->types[&field - fields_.data()].categories, Spelling::any_number);
  } else if (!field.kind) {
    field.kind = given;
  }
  compare_zones(field);
}

double Fields::convert(Field& field, ColumnKind given, double value, Index row) {
  constexpr double kLargestExactInteger = 0x1p53;
  if (std::isnan(value) || (given == ColumnKind::number && is_missing_number(value, missing_numbers_)))
    return NAN;
  const ColumnKind wanted = *field.kind;
  if (wanted == given) return value;
  if (given != ColumnKind::date && wanted == ColumnKind::category) {
    if (!(std::abs(value) < kLargestExactInteger))
      fail<DataError>("{}: {} is too large to be exact as a number; give the column as text",
                      place(field, row), value);
    return resolve(field, {spell_value(given, value), row});
  }
  if (given != ColumnKind::date && wanted != ColumnKind::date && (value == 0 || value == 1)) return value;
  fail<DataError>("{}: it holds {}, where a {} is needed; convert the column", place(field, row),
                  given == ColumnKind::date ? "a date" : spell_value(given, value), name_of(wanted));
}

void Fields::compare_zones(const Field& field) {
  const std::optional<bool> zoned = field.notation.zoned;
  if (field.trained == nullptr || !zoned || !field.trained->zoned || zoned == field.trained->zoned) return;
  table_.notes.push_back(fmt::format(
      "Warning: {} has times {} a zone, but the model was trained on times {} one. A time without a zone "
      "counts as "
      "UTC, so the hours may be shifted; write the times as in the training data",
      table_.header.describe(field.column), *zoned ? "with" : "without", *zoned ? "without" : "with"));
}

void Fields::leave_out_useless() {
  const auto is_useless = [](const Field& field) {
    return field.role == Field::Role::feature && !field.useless.empty();
  };
  for (const Field& field : fields_) {
    if (!is_useless(field)) continue;
    table_.left_out.push_back({field.column, field.useless});
    std::erase(table_.roles.features, field.column);
  }
  std::erase_if(fields_, is_useless);
}

std::vector<std::string> Fields::spellings(const Field& field) const {
  std::vector<std::string> spellings = field.dictionary.spellings();
  if (field.kind != ColumnKind::number) return spellings;
  for (std::string& spelling : spellings) {
    const std::optional<double> number = parse(field, spelling);
    if (number && number != parse_number(spelling)) spelling = fmt::format("{}", *number);
  }
  return spellings;
}

void Fields::record_reading() const {
  Reading& reading = table_.reading;
  reading.features.clear();
  reading.targets.clear();
  for (const Field& field : fields_) {
    Notation notation = field.notation;
    if (field.kind == ColumnKind::number && !notation.decimal_comma && reading.separator != 0)
      notation.decimal_comma = decimals_.usual();
    if (field.kind == ColumnKind::date && !notation.day_first) notation.day_first = dates_.usual();
    if (field.role == Field::Role::feature || field.role == Field::Role::target)
      (field.role == Field::Role::feature ? reading.features : reading.targets)
          .push_back(std::move(notation));
  }
}

std::string Fields::place(const Field& field, Index line) const {
  return fmt::format("{}, {} {}, {}", table_.source, table_.reading.separator != 0 ? "line" : "row", line,
                     table_.header.describe(field.column));
}

void Fields::note(const Field& field, const std::string& remark) {
  // A column of times that is a feature too is read twice, and one note will do.
  if (field.role == Field::Role::split_key && std::ranges::count(table_.roles.features, field.column) > 0)
    return;
  table_.add_notes(table_.header.describe(field.column), {remark});
}

}  // namespace sprintnn
