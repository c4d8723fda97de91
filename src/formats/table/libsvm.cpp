#include "formats/table/libsvm.hpp"

#include <algorithm>
#include <charconv>
#include <map>

#include "core/fail.hpp"
#include "core/spool.hpp"
#include "core/text.hpp"
#include "core/words.hpp"
#include "data/categories.hpp"
#include "data/table_builder.hpp"

namespace sprintnn {
namespace {

constexpr int kLargestIndex = 1 << 20;
/// Of the labels, which are kept in case they are classes.
constexpr int kMostSpellings = 1 << 16;
/// The table is dense in memory.
constexpr Index kMostDenseValues = Index{1} << 32U;

struct SparseEntry {
  int index = 0;
  double value = 0;
};

std::optional<SparseEntry> parse_entry(std::string_view cell) {
  unsigned index = 0;
  const auto [colon, error] = std::from_chars(cell.data(), cell.data() + cell.size(), index);
  const std::string_view rest = cell.substr(colon - cell.data());
  const auto value =
      error == std::errc{} && rest.starts_with(':') ? parse_number(rest.substr(1)) : std::nullopt;
  if (!value) return std::nullopt;
  return SparseEntry{static_cast<int>(std::min(index, kLargestIndex + 1U)), *value};
}

using Words = std::vector<std::string_view>;

/// Takes the first line off `text`, and gives its words up to any comment.
void take_words(std::string_view& text, Words& words) {
  const std::size_t end =
      std::ranges::find_if(text, [](char c) { return c == '\n' || c == '\r'; }) - text.begin();
  const std::string_view line = text.substr(0, end);
  split_words(line.substr(0, line.find('#')), words);
  text.remove_prefix(std::min(text.size(), end + (text.substr(end).starts_with("\r\n") ? 2 : 1)));
}

/// The next whole lines; empty at the end of the text.
std::string_view peek_lines(TextStream& stream) {
  constexpr std::size_t kLongestLine = std::size_t{64} << 20U;
  for (std::size_t bytes = 1U << 20U; bytes <= kLongestLine; bytes *= 2) {
    const std::string_view text = stream.peek(bytes);
    if (text.size() < bytes) return text;
    // A last carriage return may be half of a line end.
    const std::size_t end = text.find_last_of("\r\n", text.size() - (text.ends_with('\r') ? 2 : 1));
    if (end != std::string_view::npos) return text.substr(0, end + 1);
  }
  fail<DataError>("{}: the row that starts {} is longer than {}; give one row a line", stream.name(),
                  in_quotes(stream.peek(100)), format_bytes(kLongestLine));
}

/// A line's words after the label, without the query that ranking data has.
std::span<const std::string_view> entry_cells(const Words& cells) {
  return std::span(cells).subspan(cells.size() > 1 && cells[1].starts_with("qid:") ? 2 : 1);
}

/// Only the last row tells how many columns there are, so the rows wait in a spool. Each is its entries, and
/// then its label, under the index -1.
struct SparseRows {
  Spool entries;
  Index rows = 0;
  Dictionary labels;
  int first_index = 1;
  int last_index = 0;

  void add(const Words& cells, const std::string& source, Index line) {
    if (!parse_number(cells.front()))
      fail<DataError>("{}, line {}: the label {} is not one number; correct it", source, line,
                      in_quotes(cells.front()));
    for (const std::string_view cell : entry_cells(cells)) {
      const std::optional<SparseEntry> entry = parse_entry(cell);
      if (!entry || entry->index > kLargestIndex) {
        fail<DataError>("{}, line {}: {} is not INDEX:VALUE with an index up to {}; correct it", source, line,
                        in_quotes(cell), kLargestIndex);
      }
      entries.write(std::span(&*entry, 1));
      first_index = std::min(first_index, entry->index);
      last_index = std::max(last_index, entry->index);
    }
    if (labels.size() < kMostSpellings) labels.add(cells.front());
    const SparseEntry label{-1, *parse_number(cells.front())};
    entries.write(std::span(&label, 1));
    ++rows;
  }
};

SparseRows read_sparse_rows(TextStream& text) {
  SparseRows rows;
  Words words;
  Index line = 0;
  for (std::string_view block; !(block = peek_lines(text)).empty(); text.skip(block.size())) {
    for (std::string_view rest = block; !rest.empty();) {
      take_words(rest, words);
      ++line;
      if (!words.empty()) rows.add(words, text.name(), line);
    }
  }
  return rows;
}

/// Gives each label the first spelling that its number had, such as "+1".
void spell_labels(TargetColumn& target, const Dictionary& labels) {
  std::map<double, int> codes;
  for (int code = 0; code < labels.size(); ++code)
    codes.emplace(*parse_number(labels.spellings()[code]), code);
  target.spellings = labels.spellings();
  for (const double number : target.numbers) target.codes.push_back(codes.at(number));
  target.settle();
}

}  // namespace

bool looks_like_libsvm(TextStream& text) {
  Words cells;
  for (std::string_view sample = text.peek(1U << 16U); !sample.empty();) {
    take_words(sample, cells);
    if (cells.empty() || (cells.size() == 1 && parse_number(cells.front()))) continue;
    const std::span<const std::string_view> entries = entry_cells(cells);
    // The end of the sample may have cut the last entry.
    return parse_number(cells.front()) && !entries.empty() && parse_entry(entries.front()) &&
           std::all_of(entries.begin(), entries.end() - 1, parse_entry);
  }
  return false;
}

Table read_libsvm(TextStream& text, const TableRequest& request) {
  SparseRows sparse = read_sparse_rows(text);
  Table described;
  described.source = text.name();
  described.format = "libsvm";
  Header& header = described.header;
  header.sparse = true;
  for (int index = sparse.first_index; index <= sparse.last_index; ++index)
    header.names.push_back(std::to_string(index));
  const int label_column = static_cast<int>(header.names.size());
  header.names.emplace_back("label");
  header.columns = label_column + 1;
  TableBuilder builder(std::move(described), request);
  const Table& table = builder.table();
  const ColumnRoles& roles = table.roles;
  if (roles.weight || std::ranges::count(roles.targets, label_column) != std::ssize(roles.targets) ||
      std::ranges::count(roles.features, label_column) > 0) {
    fail<OptionError>("{}: a libsvm file's target is its label; give no --target, --labels or --weight",
                      table.source);
  }
  if (!request.on_batch && sparse.rows * table.features() > kMostDenseValues) {
    fail<DataError>("{}: {} rows of {} features are over the limit of {} values, zeros included; use fewer",
                    table.source, sparse.rows, table.features(), kMostDenseValues);
  }
  std::vector<double> row(label_column + 1);
  for (SparseEntry entry; sparse.entries.read(std::as_writable_bytes(std::span(&entry, 1))) > 0;) {
    row[entry.index < 0 ? label_column : entry.index - sparse.first_index] = entry.value;
    if (entry.index >= 0) continue;
    builder.append_numbers(row);
    std::ranges::fill(row, 0.0);
  }
  Table result = builder.finish();
  if (!result.targets.empty() && sparse.labels.size() < kMostSpellings)
    spell_labels(result.targets.front(), sparse.labels);
  return result;
}

}  // namespace sprintnn
