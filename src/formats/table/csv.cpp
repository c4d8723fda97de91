#include "formats/table/csv.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "core/fail.hpp"
#include "core/parallel.hpp"
#include "core/text.hpp"
#include "core/threads.hpp"
#include "data/table_builder.hpp"
#include "formats/table/csv_rows.hpp"
#include "formats/table/csv_tail.hpp"

namespace sprintnn {
namespace {

/// The text in memory at once. A model knows its columns' kinds, so its data needs no large sample.
constexpr std::size_t kWaveBytes = 1U << 21U;
constexpr std::size_t kModelWaveBytes = 1U << 18U;
/// The parts of it that threads take.
constexpr std::size_t kPiecesInWave = 32;
constexpr int kMostReaders = 8;

std::string name_separator(char separator) {
  const std::map<char, const char*> names{
      {',', "commas"}, {';', "semicolons"}, {'\t', "tabs"}, {' ', "spaces"}, {kNoSeparator, "one column"}};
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
  CsvReader(TextStream& text, const CsvLayout& layout, const CsvHints& hints, Table& table, Fields& fields,
            const CsvSink& sink, int threads)
      : text_(text),
        layout_(layout),
        hints_(hints),
        table_(table),
        fields_(fields),
        sink_(sink),
        rules_{layout, fields, sink.kept_columns, hints.numbers_only},
        wave_bytes_(hints.for_model ? kModelWaveBytes : kWaveBytes),
        threads_(std::min(thread_count(threads), kMostReaders)),
        line_(layout.first_line) {}

  /// While the other threads parse one wave, one stores the wave before it and fetches the wave after.
  void read() {
    Wave current;
    Wave other;
    fetch(current);
    CellSamples samples;
    settle(samples, sample(current.text, line_, samples), {});
    fields_.leave_out_useless();
    for (bool more = true; more; std::swap(current, other)) {
      more = !current.last;
      run_jobs(1 + current.parts.size(), threads_, [&](std::size_t job) {
        if (job > 0) return current.pieces[job - 1].parse(current.parts[job - 1], rules_);
        append(other);
        if (more) fetch(other);
      });
      resolve(current, more ? other.text : "");
      if (sink_.pause) sink_.pause();
    }
    append(other);
    describe();
  }

 private:
  /// The last row waits for the next wave, since only the end of the file shows whether it is a total, and
  /// whether the empty rows below it count.
  void fetch(Wave& wave) {
    CsvTail tail;
    std::size_t size = 0;
    for (std::size_t bytes = wave_bytes_; !wave.last && tail.last_row == 0;
         bytes = 2 * std::max(bytes, size)) {
      size = peek_records(text_, bytes, layout_.separator).size();
      wave.last = text_.peek(size + 1).size() == size;
      tail = find_tail(text_.peek(size), layout_, hints_);
    }
    text_.take(wave.last ? size : tail.last_row, *wave.buffer);
    wave.text = wave.last ? without_tail(*wave.buffer, tail) : *wave.buffer;
    wave.parts.clear();
    for (std::string_view rest = wave.text; !rest.empty(); rest.remove_prefix(wave.parts.back().size())) {
      std::size_t part = 0;
      for (std::size_t most = wave_bytes_ / kPiecesInWave; part == 0; most *= 2)
        part = most < rest.size() ? whole_records(rest.substr(0, most), layout_.separator) : rest.size();
      wave.parts.push_back(rest.substr(0, part));
    }
    wave.pieces.resize(wave.parts.size());
    has_rows_above_ = true;
  }

  std::string_view without_tail(std::string_view text, const CsvTail& tail) {
    comments_ += layout_.comments + tail.comments;
    table_.empty_edges = {layout_.empty_rows, tail.empty_rows};
    const bool total = (has_rows_above_ || tail.last_row > 0) && layout_.columns > 1 &&
                       is_one_of(tail.label, {"total", "totals", "total:", "grand total", "sum"}) &&
                       text.find(tail.label) >= tail.last_row && !is_category(tail.label);
    if (total)
      tail_notes_.push_back(fmt::format("Skipped the last line, which starts {}", in_quotes(tail.label)));
    if (tail.notes > 0)
      tail_notes_.push_back(fmt::format("Skipped {} below the table, starting {}",
                                        count_of(tail.notes, "line"), in_quotes(tail.first_note)));
    return text.substr(0, total ? tail.last_row : tail.end);
  }

  [[nodiscard]] bool is_category(std::string_view word) const {
    for (std::size_t i = 0; i < fields_.size(); ++i) {
      if (fields_[i].dictionary.find(word) != kUnknownCategory) return true;
    }
    return hints_.knows(word);
  }

  /// Gathers the cells of the fields that are open. They last until the next call. Returns the line after the
  /// text.
  Index sample(std::string_view text, Index line, CellSamples& samples) {
    samples.assign(fields_.size(), {});
    CsvSplitter& splitter = sampler_.emplace(text, layout_.separator);
    while (splitter.next()) {
      if (rules_.skips(splitter) || !layout_.fits(splitter.cells())) continue;
      for (std::size_t i = 0; i < fields_.size(); ++i) {
        const std::string_view cell = splitter.cells()[fields_[i].column];
        if (Fields::is_open(fields_[i]) && !fields_.is_missing(fields_[i], cell))
          samples[i].push_back({cell, line + splitter.lines_before()});
      }
    }
    return line + splitter.lines();
  }

  /// `fetched` is the text from `line` on that has left the stream. Whatever else is looked at goes back to
  /// it.
  void settle(CellSamples& samples, Index line, std::string_view fetched) {
    std::optional<Spool> seen;
    fields_.settle(samples, [&](CellSamples& later) {
      std::string_view next = std::exchange(fetched, {});
      if (next.empty()) {
        next = peek_records(text_, wave_bytes_, layout_.separator);
        (seen ? *seen : seen.emplace()).write(next);
        text_.skip(next.size());
      }
      line = sample(next, line, later);
      return !next.empty();
    });
    if (seen) text_.put_back(std::move(*seen));
    samples = {};
  }

  /// The part of a wave's work that follows the order of the file.
  void resolve(Wave& wave, std::string_view fetched) {
    CellSamples samples;
    Index line = line_;
    for (CsvPiece& piece : wave.pieces) {
      for (auto& [cell, field, at] : piece.deferred) {
        cell.line += line;
        if (!Fields::is_open(fields_[field])) continue;
        samples.resize(fields_.size());
        samples[field].push_back(cell);
      }
      line += piece.lines();
    }
    if (!samples.empty()) settle(samples, line, fetched);
    for (CsvPiece& piece : wave.pieces) {
      for (const auto& [cell, field, at] : piece.deferred) piece.values[at] = resolve(fields_[field], cell);
      if (piece.fault) report(*piece.fault);
      if (piece.swallowed_rows && !std::exchange(has_warned_, true)) {
        table_.notes.push_back(
            fmt::format("Warning: a quote opens on line {} and closes on line {}, so the lines between are "
                        "one cell. If they are rows, double the quotes, or remove them",
                        line_ + piece.swallowed_rows->first, line_ + piece.swallowed_rows->last));
      }
      comments_ += piece.comments;
      line_ += piece.lines();
    }
  }

  double resolve(Field& field, const SampledCell& cell) {
    try {
      return fields_.resolve(field, cell);
    } catch (const DataError& error) {
      fail<DataError>("{}{}", error.what(), header_advice(cell.line));
    }
  }

  void report(const CsvPiece::Fault& fault) const {
    const Index line = line_ + fault.lines.first;
    if (fault.field != nullptr) fail<DataError>("{}: {}", fields_.place(*fault.field, line), fault.problem);
    fail<DataError>("{}, line {}{}: {}{}", table_.source, line,
                    fault.lines.last > fault.lines.first
                        ? fmt::format(", whose quote runs to line {}", line_ + fault.lines.last)
                        : "",
                    fault.problem, header_advice(line));
  }

  [[nodiscard]] const char* header_advice(Index line) const {
    return layout_.names.empty() && line == layout_.first_line
               ? ". If this line names the columns, add --header yes"
               : "";
  }

  void append(const Wave& wave) const {
    for (const CsvPiece& piece : wave.pieces) sink_.append(piece.values, piece.kept);
  }

  void describe() {
    const auto any = [&](std::optional<bool> Notation::* style) {
      for (std::size_t i = 0; i < fields_.size(); ++i) {
        if (fields_[i].notation.*style == true) return true;
      }
      return false;
    };
    table_.format =
        fmt::format("{} text with {}{}{} and {} header", text_.encoding(), name_separator(layout_.separator),
                    any(&Notation::decimal_comma) ? ", decimal commas" : "",
                    any(&Notation::day_first) ? ", day-first dates" : "", layout_.names.empty() ? "no" : "a");
    std::vector<std::string>& notes = table_.notes;
    notes.insert(notes.end(), tail_notes_.begin(), tail_notes_.end());
    if (comments_ > 0)
      notes.push_back(fmt::format("Skipped {} among the rows", count_of(comments_, "comment")));
    if (const auto [above, below] = table_.empty_edges; hints_.for_model && above + below > 0)
      notes.push_back(fmt::format("Skipped {} above the first row and {} below the last",
                                  count_of(above, "empty row"), below));
  }

  TextStream& text_;
  const CsvLayout& layout_;
  const CsvHints& hints_;
  Table& table_;
  Fields& fields_;
  const CsvSink& sink_;
  CsvRowRules rules_;
  std::size_t wave_bytes_;
  int threads_;
  /// Owns the sampled cells whose doubled quotes it has undone.
  std::optional<CsvSplitter> sampler_;
  /// Where the next piece starts.
  Index line_;
  bool has_rows_above_ = false;
  bool has_warned_ = false;
  Index comments_ = 0;
  std::vector<std::string> tail_notes_;
};

CsvHints hints_for(const TableRequest& request) {
  CsvHints hints{.for_model = request.schema != nullptr, .missing = request.text.missing};
  if (request.schema == nullptr) return hints;
  const Schema& schema = *request.schema;
  const std::vector<std::string> names = schema.header.names_of(schema.roles.features);
  for (std::size_t feature = 0; feature < names.size(); ++feature) {
    hints.name_keys.insert(name_key(names[feature]));
    if (schema.types[feature].kind == ColumnKind::category)
      hints.category_keys.insert(name_key(names[feature]));
  }
  hints.words.push_back(request.classes);
  for (const ColumnType& type : schema.types) {
    if (!type.categories.empty()) hints.words.emplace_back(type.categories);
  }
  std::optional<bool> decimal_comma = request.text.decimal_comma;
  if (schema.reading) {
    if (hints.missing.empty()) hints.missing = schema.reading->missing;
    if (!decimal_comma && !schema.reading->features.empty())
      decimal_comma = schema.reading->features.front().decimal_comma;
  }
  hints.lone_decimal_commas = schema.types.size() == 1 && decimal_comma == true;
  return hints;
}

}  // namespace

Table describe_csv(const TextStream& text, const CsvLayout& layout) {
  Table table;
  table.source = text.name();
  table.header = {.columns = static_cast<int>(layout.columns), .names = layout.names};
  table.reading.separator = layout.separator;
  table.notes = layout.notes;
  return table;
}

void read_csv_rows(TextStream& text, const CsvLayout& layout, const CsvHints& hints, Table& table,
                   Fields& fields, const CsvSink& sink, int threads) {
  CsvReader(text, layout, hints, table, fields, sink, threads).read();
  if (!text.note().empty()) table.notes.push_back(text.note());
}

Table read_csv(TextStream& text, const TableRequest& request) {
  const CsvHints hints = hints_for(request);
  const CsvLayout layout = read_layout(text, request.text, hints);
  TableBuilder builder(describe_csv(text, layout), request);
  const CsvSink sink{[&](auto rows, auto kept) { builder.append(rows, kept); }, [&] { builder.deliver(); },
                     builder.kept_columns()};
  read_csv_rows(text, layout, hints, builder.table(), builder.fields(), sink, request.text.threads);
  return builder.finish();
}

}  // namespace sprintnn
