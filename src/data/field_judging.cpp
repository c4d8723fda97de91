// The half of `Fields` that decides what each column of text holds, and how that is written.
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "core/fail.hpp"
#include "core/parallel.hpp"
#include "core/text.hpp"
#include "core/threads.hpp"
#include "data/features.hpp"
#include "data/fields.hpp"

namespace sprintnn {
namespace {

/// Classes keep their spelling. A stray word among many different numbers is a mistake, not a class.
bool may_be_classes(const ColumnSurvey& survey) {
  return survey.distinct_numbers < (survey.numbers == survey.cells ? ColumnSurvey::kManyNumbers : 20);
}

std::optional<bool> trained_answer(const Field& field) {
  if (field.trained == nullptr) return std::nullopt;
  return field.kind == ColumnKind::number ? field.trained->decimal_comma : field.trained->day_first;
}

}  // namespace

void Fields::settle(const CellSamples& samples, const std::function<bool(CellSamples&)>& look_ahead) {
  weigh(samples, true);
  const auto needs_more = [&](const Field& field) {
    if (!is_open(field) || field.evidence.doubtful_line == 0) return false;
    const std::optional<Convention::Answer> answer = answer_for(field);
    return !answer || answer->weak;
  };
  for (CellSamples later; look_ahead && std::ranges::any_of(fields_, needs_more) && look_ahead(later);)
    weigh(later, false);
  for (Field& field : fields_) {
    if (field.surveyed && is_open(field)) choose_convention(field);
  }
}

void Fields::weigh(const CellSamples& samples, bool first_sight) {
  std::vector<std::size_t> open;
  for (std::size_t i = 0; i < samples.size(); ++i) {
    if (!samples[i].empty() && is_open(fields_[i]) && (first_sight || fields_[i].surveyed)) open.push_back(i);
  }
  std::vector<std::optional<ColumnSurvey>> surveys(open.size());
  run_jobs(open.size(), thread_count(request_.text.threads), [&](std::size_t i) {
    const Field& field = fields_[open[i]];
    surveys[i].emplace(samples[open[i]],
                       (field.surveyed || field.trained == nullptr ? field.notation : *field.trained).unit);
  });
  for (std::size_t i = 0; i < open.size(); ++i) {
    Field& field = fields_[open[i]];
    const ColumnSurvey& survey = *surveys[i];
    if (!std::exchange(field.surveyed, true)) choose_kind(field, survey, samples[open[i]]);
    if (field.kind != ColumnKind::number && field.kind != ColumnKind::date) continue;
    const bool number = field.kind == ColumnKind::number;
    field.evidence.add(number ? survey.decimal : survey.order);
    (number ? decimals_ : dates_).add(number ? survey.decimal : survey.order, trained_answer(field));
  }
}

void Fields::choose_kind(Field& field, const ColumnSurvey& survey, std::span<const SampledCell> sample) {
  const bool is_target = field.role == Field::Role::target;
  const bool in_memory = table_.reading.separator == 0;
  const bool guessed = !field.kind && request_.schema == nullptr;
  if (!field.kind) {
    field.kind = survey.likeliest_kind();
    if (is_target && (survey.cells == 0 || field.kind != ColumnKind::number))
      field.kind = ColumnKind::category;
    // A frame's text was declared to be text, so a word in it is no mistake.
    if (in_memory && !is_target && field.kind != ColumnKind::boolean &&
        std::max(survey.numbers, survey.dates) < survey.cells)
      field.kind = ColumnKind::category;
  }
  const bool predicts_numbers = request_.schema != nullptr && request_.classes.empty();
  if (is_target && predicts_numbers) field.kind = ColumnKind::number;
  field.coded =
      field.kind == ColumnKind::category || (is_target && !predicts_numbers && may_be_classes(survey));

  if (field.kind == ColumnKind::number) choose_unit(field, survey, sample);
  if (field.kind == ColumnKind::date) {
    field.notation.zoned = survey.has_zoned;
    compare_zones(field);
    if (survey.has_zoned && survey.has_unzoned)
      note(field, "only some of the times have a zone, and the others count as UTC");
  }
  if (const auto mixed =
          guessed && field.kind == ColumnKind::category ? mixed_units(sample, survey) : std::nullopt) {
    const auto& [usual, other] = *mixed;
    fail<DataError>(
        "{}: {} is in {}, but {} above is in {}; convert the values to one unit, or use --categorical",
        place(field, other.line), in_quotes(other.text), in_quotes(unit_in(other.text)),
        in_quotes(usual.text), in_quotes(unit_in(usual.text)));
  }
  if (guessed && field.role == Field::Role::feature) remark_on_guess(field, survey, sample);
}

void Fields::remark_on_guess(Field& field, const ColumnSurvey& survey, std::span<const SampledCell> sample) {
  const bool in_memory = table_.reading.separator == 0;
  if (field.kind == ColumnKind::number && survey.first_padded.line > 0) {
    note(field, fmt::format("read {} and the like as numbers; --categorical would keep them as codes",
                            in_quotes(survey.first_padded.text)));
  } else if (field.kind == ColumnKind::number && in_memory &&
             std::ranges::all_of(
                 sample, [](const SampledCell& cell) { return std::ranges::all_of(cell.text, is_digit); })) {
    note(field, "read the text as numbers; --categorical would keep it as codes");
  }
  const auto is_percentage = [](const SampledCell& cell) { return cell.text.ends_with('%'); };
  const auto is_bare = [](const SampledCell& cell) { return is_digit(cell.text.back()) && cell.text != "0"; };
  if (field.kind == ColumnKind::number && std::ranges::any_of(sample, is_percentage) &&
      std::ranges::any_of(sample, is_bare))
    note(field, "only some of the numbers are percentages, and 5% is read as 0.05");
  if (field.kind != ColumnKind::category) return;
  field.useless =
      reason_to_leave_out(survey.cells, survey.distinct_numbers + survey.distinct_others, survey.characters);
  if ((field.useless.empty() || in_memory) && 2 * (survey.numbers + survey.dates) > survey.cells &&
      survey.first_word.line > 0) {
    note(field, fmt::format("the values are categories, since {} {} has {}; {} would set that aside",
                            in_memory ? "row" : "line", survey.first_word.line,
                            in_quotes(survey.first_word.text), in_memory ? "a missing value" : "--missing"));
  }
}

void Fields::choose_unit(Field& field, const ColumnSurvey& survey, std::span<const SampledCell> sample) {
  Notation& notation = field.notation;
  if (field.trained != nullptr && !(field.trained->unit.empty() && field.trained->symbol.empty())) {
    notation.unit = field.trained->unit;
    notation.symbol = field.trained->symbol;
    const auto has_symbol = [](const SampledCell& cell) { return !symbol_of(cell.text).empty(); };
    if (notation.symbol == "%" && std::ranges::none_of(sample, has_symbol))
      note(field, "the training data had percentages, and these numbers have no sign, so 0.12 counts as 12%");
  } else if (!survey.unit.empty() && !request_.numbers_only) {
    notation.unit = survey.unit;
    note(field, fmt::format("read the numbers without their {}", in_quotes(notation.unit)));
  }
}

std::optional<Convention::Answer> Fields::answer_for(const Field& field) const {
  return (field.kind == ColumnKind::number ? decimals_ : dates_)
      .answer(field.evidence, trained_answer(field));
}

void Fields::choose_convention(Field& field) {
  const bool number = field.kind == ColumnKind::number;
  const Convention& convention = number ? decimals_ : dates_;
  const Evidence& evidence = field.evidence;
  const std::optional<Convention::Answer> answer = answer_for(field);
  if (!answer && evidence.doubtful_line > 0)
    fail<DataError>("{}: {} {}", place(field, evidence.doubtful_line), in_quotes(evidence.doubtful),
                    convention.doubt());
  if (answer) (number ? field.notation.decimal_comma : field.notation.day_first) = answer->second;
  if (answer && !answer->reason.empty()) {
    const char* const how = number ? (answer->second ? "with a decimal comma" : "with a decimal point")
                                   : (answer->second ? "with the day first" : "with the month first");
    note(field,
         fmt::format("read {} and the like {}, {}{}", in_quotes(evidence.doubtful), how, answer->reason,
                     table_.reading.separator == 0
                         ? ""
                         : fmt::format("; {} overrides that", convention.flag(!answer->second))));
  }
  // Until the mark is known, only numbers without one are plain. No UTF-8 text holds this byte.
  constexpr char kNoMark = '\xff';
  if (number && !field.coded && table_.reading.missing.empty())
    field.plain_mark = !answer ? kNoMark : answer->second ? ',' : '.';
}

}  // namespace sprintnn
