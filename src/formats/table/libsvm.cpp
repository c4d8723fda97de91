#include "formats/table/libsvm.hpp"

#include <algorithm>
#include <charconv>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "data/categories.hpp"
#include "data/features.hpp"
#include "formats/table/csv_splitter.hpp"

namespace sprintnn {
namespace {

constexpr int kLargestIndex = 1 << 20;
/// The table is dense in memory.
constexpr Index kMostDenseValues = Index{1} << 32U;

struct SparseEntry {
  int index = 0;
  float value = 0;
};

std::optional<SparseEntry> parse_entry(std::string_view cell) {
  unsigned index = 0;
  const auto [colon, error] = std::from_chars(cell.data(), cell.data() + cell.size(), index);
  const std::string_view rest = cell.substr(colon - cell.data());
  const auto value =
      error == std::errc{} && rest.starts_with(':') ? parse_number(rest.substr(1)) : std::nullopt;
  if (!value) return std::nullopt;
  return SparseEntry{static_cast<int>(std::min(index, kLargestIndex + 1U)), static_cast<float>(*value)};
}

/// A line's cells after the label, without the query and the comment that ranking data has.
std::span<const std::string_view> entry_cells(const Cells& cells) {
  const auto comment = std::ranges::find_if(cells, [](auto cell) { return cell.starts_with('#'); });
  const auto first = cells.begin() + (cells.size() > 1 && cells[1].starts_with("qid:") ? 2 : 1);
  return {first, std::max(first, comment)};
}

struct SparseRows {
  std::vector<SparseEntry> entries;
  std::vector<std::size_t> ends;
  Dictionary labels;
  std::vector<int> codes;
  int first_index = 1;
  int last_index = 0;

  void add(const Cells& cells, const std::string& source, Index line) {
    if (!parse_number(cells.front()))
      fail<DataError>("{}, line {}: the label {} is not one number; correct it", source, line,
                      in_quotes(cells.front()));
    codes.push_back(labels.add(cells.front()));
    for (const std::string_view cell : entry_cells(cells)) {
      const std::optional<SparseEntry> entry = parse_entry(cell);
      if (!entry || entry->index > kLargestIndex) {
        fail<DataError>("{}, line {}: {} is not INDEX:VALUE with an index up to {}; correct it", source, line,
                        in_quotes(cell), kLargestIndex);
      }
      entries.push_back(*entry);
      first_index = std::min(first_index, entry->index);
      last_index = std::max(last_index, entry->index);
    }
    ends.push_back(entries.size());
  }
};

SparseRows read_sparse_rows(TextStream& text) {
  constexpr std::size_t kBlockBytes = 1U << 20U;
  SparseRows rows;
  for (Index line = 1;;) {
    const std::string_view block = peek_records(text, kBlockBytes, ' ');
    if (block.empty()) return rows;
    CsvSplitter splitter(block, ' ');
    while (splitter.next()) {
      if (splitter.record().starts_with('#')) continue;
      const Index here = line + splitter.lines_before();
      if (splitter.problem() != nullptr)
        fail<DataError>("{}, line {}: {}", text.name(), here, splitter.problem());
      rows.add(splitter.cells(), text.name(), here);
    }
    line += splitter.lines();
    text.skip(block.size());
  }
}

}  // namespace

bool looks_like_libsvm(TextStream& text) {
  CsvSplitter splitter(text.peek(1U << 16U), ' ');
  while (splitter.next() && splitter.problem() == nullptr) {
    const Cells& cells = splitter.cells();
    if (splitter.record().starts_with('#') || (cells.size() == 1 && parse_number(cells.front()))) continue;
    const std::span<const std::string_view> entries = entry_cells(cells);
    // The end of the sample may have cut the last entry.
    return parse_number(cells.front()) && !entries.empty() && parse_entry(entries.front()) &&
           std::all_of(entries.begin(), entries.end() - 1, parse_entry);
  }
  return false;
}

Table read_libsvm(TextStream& text, const RoleChooser& choose_roles) {
  SparseRows sparse = read_sparse_rows(text);
  Table table;
  table.source = text.name();
  table.format = "libsvm";
  table.rows = std::ssize(sparse.ends);
  table.header.sparse = true;
  for (int index = sparse.first_index; index <= sparse.last_index; ++index)
    table.header.names.push_back(std::to_string(index));
  const int label_column = static_cast<int>(table.header.names.size());
  table.header.names.emplace_back("label");
  table.header.columns = label_column + 1;
  table.roles = choose_roles(table.header, table.source);
  const ColumnRoles& roles = table.roles;
  if (roles.weight || std::ranges::count(roles.targets, label_column) != std::ssize(roles.targets) ||
      std::ranges::count(roles.features, label_column) > 0) {
    fail<OptionError>("{}: a libsvm file's target is its label; give no --target, --labels or --weight",
                      table.source);
  }
  if (table.rows * table.features() > kMostDenseValues) {
    fail<DataError>("{}: {} rows of {} features are over the limit of {} values, zeros included; use fewer",
                    table.source, table.rows, table.features(), kMostDenseValues);
  }
  if (!roles.targets.empty())
    table.targets.push_back({"label", sparse.labels.spellings(), std::move(sparse.codes)});

  std::vector<int> features(label_column, -1);
  for (int feature = 0; feature < table.features(); ++feature) {
    if (roles.features[feature] != kAbsentColumn) features[roles.features[feature]] = feature;
  }
  std::vector<float> values(table.rows * table.features());
  for (std::size_t row = 0, at = 0; row < sparse.ends.size(); ++row) {
    for (; at < sparse.ends[row]; ++at) {
      const int feature = features[sparse.entries[at].index - sparse.first_index];
      if (feature >= 0) values[row * table.features() + feature] = sparse.entries[at].value;
    }
  }
  table.types.resize(table.features());
  const std::span<const float> settled = settle_features(table, values);
  table.keep_floats(settled, std::move(values));
  return table;
}

}  // namespace sprintnn
