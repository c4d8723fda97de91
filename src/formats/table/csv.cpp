#include "formats/table/csv.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "core/fail.hpp"
#include "core/parallel.hpp"
#include "core/text.hpp"
#include "core/threads.hpp"
#include "data/cells.hpp"
#include "data/features.hpp"
#include "data/float_store.hpp"
#include "formats/table/csv_rows.hpp"

namespace sprintnn {
namespace {

/// The text in memory at once, and the parts of it that threads take.
constexpr std::size_t kWaveBytes = 1U << 21U;
constexpr std::size_t kPieceBytes = 1U << 16U;
constexpr int kMostReaders = 8;

std::string name_separator(char separator) {
  const std::map<char, const char*> names{
      {',', "commas"}, {';', "semicolons"}, {'\t', "tabs"}, {' ', "spaces"}};
  return names.contains(separator) ? names.at(separator) : in_quotes({&separator, 1});
}

struct Wave {
  /// Behind a pointer, so that the views into it survive a swap.
  std::unique_ptr<std::string> buffer = std::make_unique<std::string>();
  std::string_view text;
  bool last = false;
  std::vector<std::string_view> parts;
  std::vector<CsvPiece> pieces;
};

class CsvReader {
 public:
  CsvReader(TextStream& text, const RoleChooser& choose_roles, const TextOptions& options)
      : text_(text),
        layout_(read_layout(text, options)),
        formats_(text.name(), layout_.separator, options),
        threads_(std::min(thread_count(options.threads), kMostReaders)),
        line_(layout_.first_line) {
    table_.source = text.name();
    table_.header = {.columns = static_cast<int>(layout_.columns), .names = layout_.names};
    table_.header.check_names(table_.source);
    table_.roles = choose_roles(table_.header, table_.source);
    table_.notes = layout_.notes;
    fields_.missing = options.missing;
    for (const int column : table_.roles.targets) table_.targets.push_back({table_.header.name(column)});
  }

  /// While the other threads parse one wave, one stores the wave before it and fetches the wave after.
  Table read() && {
    Wave current;
    Wave other;
    fetch(current);
    choose_fields(current.text);
    for (bool more = true; more; std::swap(current, other)) {
      more = !current.last;
      run_jobs(1 + current.parts.size(), threads_, [&](std::size_t job) {
        if (job > 0) return current.pieces[job - 1].parse(current.parts[job - 1], layout_, fields_);
        append(other);
        if (more) fetch(other);
      });
      resolve(current);
    }
    append(other);
    return finish();
  }

 private:
  void fetch(Wave& wave) {
    const std::size_t size = peek_records(text_, kWaveBytes, layout_.separator).size();
    wave.last = text_.peek(size + 1).size() == size;
    text_.take(size, *wave.buffer);
    wave.text = *wave.buffer;
    if (wave.last) wave.text = without_totals(wave.text);
    wave.parts.clear();
    for (std::string_view rest = wave.text; !rest.empty(); rest.remove_prefix(wave.parts.back().size())) {
      std::size_t part = 0;
      for (std::size_t most = kPieceBytes; part == 0; most *= 2)
        part = most < rest.size() ? whole_records(rest.substr(0, most), layout_.separator) : rest.size();
      wave.parts.push_back(rest.substr(0, part));
    }
    wave.pieces.resize(wave.parts.size());
  }

  /// A spreadsheet's last row may sum the others.
  std::string_view without_totals(std::string_view wave) {
    const std::size_t start = wave.substr(0, wave.find_last_not_of("\r\n\t ,;") + 1).find_last_of("\r\n") + 1;
    CsvSplitter last(wave.substr(start), layout_.separator);
    if (start == 0 || layout_.columns < 2 || !last.next() || last.problem() != nullptr) return wave;
    const std::string_view label = *std::ranges::find_if_not(last.cells(), &std::string_view::empty);
    if (!is_one_of(label, {"total", "totals", "total:", "grand total", "sum"}) || wave.find(label) < start)
      return wave;
    table_.notes.push_back(fmt::format("Skipped the last line, which starts {}", in_quotes(label)));
    return wave.substr(0, start);
  }

  void choose_fields(std::string_view wave) {
    ColumnRoles& roles = table_.roles;
    std::vector<int> columns = roles.features;
    columns.insert(columns.end(), roles.targets.begin(), roles.targets.end());
    if (roles.weight) columns.push_back(*roles.weight);
    fields_.features = roles.features.size();
    fields_.targets = roles.targets.size();
    for (const int column : columns) fields_.all.push_back({column});

    CsvSplitter splitter(wave, layout_.separator);
    std::vector<std::vector<SampledCell>> samples(columns.size());
    while (splitter.next()) {
      if (splitter.is_comment(layout_.columns) || !layout_.fits(splitter.cells())) continue;
      for (std::size_t i = 0; i < columns.size(); ++i) {
        const std::string_view cell = splitter.cells()[columns[i]];
        if (!fields_.is_missing(fields_.all[i], cell))
          samples[i].push_back({cell, line_ + splitter.lines_before()});
      }
    }
    const std::vector<std::string_view> reasons = choose_formats(samples);
    for (std::size_t i = fields_.features; i-- > 0;) {
      if (reasons[i].empty()) continue;
      table_.left_out.push_back({columns[i], reasons[i]});
      roles.features.erase(roles.features.begin() + static_cast<std::ptrdiff_t>(i));
      fields_.all.erase(fields_.all.begin() + static_cast<std::ptrdiff_t>(i));
      --fields_.features;
    }
  }

  /// Gives a format to each field that has a sample. Returns, for each field, any reason to leave it out.
  std::vector<std::string_view> choose_formats(const std::vector<std::vector<SampledCell>>& samples) {
    std::vector<std::optional<ColumnSurvey>> surveys(samples.size());
    run_jobs(samples.size(), threads_, [&](std::size_t i) {
      if (!samples[i].empty()) surveys[i].emplace(samples[i]);
    });
    for (std::size_t i = 0; i < surveys.size(); ++i) {
      if (surveys[i]) formats_.add_evidence(*surveys[i], kind_of(i, *surveys[i]));
    }
    std::vector<std::string_view> reasons(samples.size());
    for (std::size_t i = 0; i < surveys.size(); ++i) {
      if (!surveys[i]) continue;
      const ColumnSurvey& survey = *surveys[i];
      CsvField& field = fields_.all[i];
      const ColumnKind kind = kind_of(i, survey);
      field.format = formats_.choose(survey, kind, table_.header.describe(field.column));
      field.coded = kind == ColumnKind::category || (is_target(i) && may_be_classes(survey));
      if (kind == ColumnKind::number && !field.coded && fields_.missing.empty())
        field.decimal_mark = field.format->decimal_comma ? ',' : '.';
      if (!field.format->unit.empty()) {
        table_.add_notes(table_.header.describe(field.column),
                         {fmt::format("read the numbers without their {}", in_quotes(field.format->unit))});
      }
      if (field.coded && !table_.roles.expected && !table_.roles.is_categorical(field.column)) {
        reasons[i] = reason_to_leave_out(survey.cells, survey.distinct_numbers + survey.distinct_others,
                                         survey.characters);
        if (reasons[i].empty() && !is_target(i) && 2 * (survey.numbers + survey.dates) > survey.cells &&
            survey.first_word.line > 0) {
          table_.add_notes(
              table_.header.describe(field.column),
              {fmt::format("the values are categories, since line {} has {}; --missing would set that aside",
                           survey.first_word.line, in_quotes(survey.first_word.text))});
        }
      }
    }
    return reasons;
  }

  [[nodiscard]] bool is_target(std::size_t field) const {
    return field >= fields_.features && field < fields_.features + fields_.targets;
  }

  [[nodiscard]] ColumnKind kind_of(std::size_t field, const ColumnSurvey& survey) const {
    if (table_.roles.is_categorical(fields_.all[field].column)) return ColumnKind::category;
    if (field < fields_.features)
      return table_.roles.expected ? (*table_.roles.expected)[field].kind : survey.likeliest_kind();
    const bool numbers = survey.cells > 0 && survey.likeliest_kind() == ColumnKind::number;
    return numbers || !is_target(field) ? ColumnKind::number : ColumnKind::category;
  }

  /// Classes keep their spelling. A stray word among many different numbers is a mistake, not a class.
  static bool may_be_classes(const ColumnSurvey& survey) {
    return survey.distinct_numbers < (survey.numbers == survey.cells ? ColumnSurvey::kManyNumbers : 20);
  }

  /// The part of a wave's work that follows the order of the file.
  void resolve(Wave& wave) {
    choose_late_formats(wave);
    for (CsvPiece& piece : wave.pieces) {
      for (const CsvPiece::Deferred& cell : piece.deferred) report(piece.resolve(cell, fields_));
      report(piece.fault);
      line_ += piece.lines();
    }
  }

  /// For the columns that were empty until now.
  void choose_late_formats(const Wave& wave) {
    std::vector<std::vector<SampledCell>> samples;
    Index line = line_;
    for (const CsvPiece& piece : wave.pieces) {
      for (const auto& [cell, field, row] : piece.deferred) {
        if (fields_.all[field].format) continue;
        samples.resize(fields_.all.size());
        samples[field].push_back({cell.text, line + cell.line});
      }
      line += piece.lines();
    }
    choose_formats(samples);
  }

  void report(const std::optional<CsvFault>& fault) const {
    if (!fault) return;
    fail<DataError>("{}, line {}{}: {}{}", table_.source, line_ + fault->line,
                    fault->field != nullptr ? ", " + table_.header.describe(fault->field->column) : "",
                    fault->problem,
                    layout_.names.empty() && line_ + fault->line == layout_.first_line
                        ? ". If this line names the columns, add --header yes"
                        : "");
  }

  void append(const Wave& wave) {
    for (const CsvPiece& piece : wave.pieces) append(piece);
  }

  void append(const CsvPiece& piece) {
    values_.append(piece.features);
    const std::size_t width = fields_.all.size() - fields_.features;
    for (std::size_t i = 0; i < width; ++i) {
      for (std::size_t at = i; at < piece.others.size(); at += width) {
        if (i == fields_.targets) {
          table_.weights.push_back(static_cast<float>(piece.others[at]));
        } else if (fields_.all[fields_.features + i].coded) {
          table_.targets[i].codes.push_back(static_cast<int>(piece.others[at]));
        } else {
          table_.targets[i].numbers.push_back(piece.others[at]);
        }
      }
    }
    table_.rows += static_cast<Index>(piece.rows);
    rows_without_target_ += piece.rows_without_target;
    comments_ += piece.comments;
  }

  /// A target's numbers lose their marks, and otherwise keep their spelling.
  static std::vector<std::string> spellings_of(const CsvField& field) {
    std::vector<std::string> spellings = field.dictionary.spellings();
    for (std::string& spelling : spellings) {
      const auto number =
          field.format->kind == ColumnKind::number ? field.format->read(spelling) : std::nullopt;
      if (number && number != parse_number(spelling)) spelling = fmt::format("{}", *number);
    }
    return spellings;
  }

  [[nodiscard]] std::string describe_format() const {
    const auto any = [&](bool CellFormat::* style) {
      return std::ranges::any_of(fields_.all,
                                 [&](const CsvField& field) { return field.format && *field.format.*style; });
    };
    return fmt::format(
        "{} text with {}{}{} and {} header", text_.encoding(), name_separator(layout_.separator),
        any(&CellFormat::decimal_comma) ? ", decimal commas" : "",
        any(&CellFormat::day_first) ? ", day-first dates" : "", layout_.names.empty() ? "no" : "a");
  }

  Table finish() {
    table_.format = describe_format();
    for (std::size_t i = 0; i < fields_.features + fields_.targets; ++i) {
      const CsvField& field = fields_.all[i];
      if (is_target(i)) {
        table_.targets[i - fields_.features].spellings = spellings_of(field);
      } else {
        table_.types.push_back({field.format.value_or(CellFormat()).kind, spellings_of(field)});
      }
    }
    if (comments_ > 0)
      table_.notes.push_back(fmt::format("Skipped {} among the rows", count_of(comments_, "comment")));
    note_rows_without_target(table_, rows_without_target_);
    const std::span<const float> settled = settle_features(table_, values_.values());
    table_.keep_floats(settled, std::move(values_));
    return std::move(table_);
  }

  TextStream& text_;
  CsvLayout layout_;
  FormatChooser formats_;
  int threads_;
  /// Where the next piece starts.
  Index line_;
  Table table_;
  CsvFields fields_;
  FloatStore values_;
  Index rows_without_target_ = 0;
  Index comments_ = 0;
};

}  // namespace

Table read_csv(TextStream& text, const RoleChooser& choose_roles, const TextOptions& options) {
  return CsvReader(text, choose_roles, options).read();
}

}  // namespace sprintnn
