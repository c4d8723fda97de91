#include "data/columns.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <numeric>
#include <unordered_map>
#include <unordered_set>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "data/name_index.hpp"

namespace sprintnn {
namespace {

std::string list_columns(const Header& header) {
  if (header.names.empty())
    return fmt::format("it has no header, so use a number from 1 to {}", header.columns);
  return fmt::format("its {} columns are {}", header.columns, list_in_quotes(header.names, 12));
}

/// No column serves twice, and one whose name the training data had serves for that name alone.
std::vector<int> match_names(const Header& known, const std::vector<int>& wanted, const Header& other,
                             const std::string& source) {
  const NameIndex index(other);
  const NameIndex trained(known);
  std::vector<int> found;
  for (const int column : wanted) {
    const std::string& name = known.names[column];
    std::optional<int> place = index.find(name);
    if (place && trained.find(other.names[*place]) != column) place.reset();
    if (!place && !(other.sparse && parse_number(name))) {
      fail<DataError>("{}: the column {}, which the model needs, is missing; {}", source, in_quotes(name),
                      list_columns(other));
    }
    found.push_back(place.value_or(kAbsentColumn));
  }
  return found;
}

void choose_split_key(ColumnRoles& roles, const Header& header, const std::string& source,
                      const LoadOptions& options) {
  if (options.split_by_group.empty() && options.split_by_time.empty()) return;
  if (!options.split_by_group.empty() && !options.split_by_time.empty())
    fail<OptionError>("give --split-by-group or --split-by-time, not both");
  if (header.image || header.sparse)
    fail<OptionError>("{}: it has no column of groups or times to split by; use --valid", source);
  const bool by_time = options.split_by_group.empty();
  roles.split_by = by_time ? SplitBy::time : SplitBy::group;
  roles.split_key = find_column(header, source, by_time ? options.split_by_time : options.split_by_group);
}

}  // namespace

std::string name_key(std::string_view name) {
  std::string key = folded(name);
  std::ranges::replace(key, '_', ' ');
  return key;
}

int find_column(const Header& header, const std::string& source, const std::string& wanted) {
  if (const std::optional<int> named = NameIndex(header).find(wanted)) return *named;
  if (wanted == "first") return 0;
  if (wanted == "last") return header.columns - 1;
  int number = 0;
  const char* const end = wanted.data() + wanted.size();
  if (std::from_chars(wanted.data(), end, number).ptr == end && number >= 1 && number <= header.columns)
    return number - 1;
  fail<DataError>("{}: there is no column {}; {}", source, in_quotes(wanted), list_columns(header));
}

std::vector<int> number_repeats(std::vector<std::string>& names) {
  std::unordered_set<std::string> taken(names.begin(), names.end());
  std::vector<int> renamed;
  if (taken.size() == names.size()) return renamed;
  std::unordered_map<std::string, int> repeats;
  for (int column = 0; column < std::ssize(names); ++column) {
    const auto [entry, is_first] = repeats.emplace(names[column], 0);
    if (is_first) continue;
    do {
      names[column] = fmt::format("{}.{}", entry->first, ++entry->second);
    } while (!taken.insert(names[column]).second);
    renamed.push_back(column);
  }
  return renamed;
}

std::string Header::name(int column) const {
  return names.empty() || column == kAbsentColumn ? fmt::format("column {}", column + 1) : names[column];
}

std::vector<std::string> Header::names_of(const std::vector<int>& chosen) const {
  std::vector<std::string> result(names.empty() ? 0 : chosen.size());
  for (std::size_t i = 0; i < result.size(); ++i) result[i] = name(chosen[i]);
  return result;
}

std::string Header::describe(int column) const {
  return fmt::format("column {}{}", column + 1, names.empty() ? "" : " (" + in_quotes(name(column)) + ")");
}

ColumnRoles roles_for_training(const Header& header, const std::string& source, const LoadOptions& options) {
  if (!options.labels.empty() && !options.target.empty())
    fail<OptionError>("give --target or --labels, not both");
  ColumnRoles roles;
  std::vector<bool> taken(header.columns);
  const auto take = [&](const std::string& wanted) {
    const int column = find_column(header, source, wanted);
    if (taken[column]) {
      fail<OptionError>("{}: {} is named twice among --target, --weight, --derivatives and --drop", source,
                        header.describe(column));
    }
    taken[column] = true;
    return column;
  };
  for (const std::string& target : options.target) roles.targets.push_back(take(target));
  if (!options.weight.empty()) roles.weight = take(options.weight);
  if (!options.derivatives.empty() && (!options.labels.empty() || header.names.empty()))
    fail<OptionError>("{}: --derivatives needs a header that names the targets and the features", source);
  std::vector<int> derivatives(options.derivatives.size());
  std::ranges::transform(options.derivatives, derivatives.begin(), take);
  for (const std::string& dropped : options.drop) take(dropped);
  for (const std::string& name : options.categorical)
    roles.categorical.push_back(find_column(header, source, name));
  if (roles.weight && roles.is_categorical(*roles.weight))
    fail<OptionError>("{}: weights are numbers; take {} from --categorical", source,
                      header.describe(*roles.weight));

  choose_split_key(roles, header, source, options);
  if (roles.split_by == SplitBy::group) taken[*roles.split_key] = true;

  // Data frames are saved with their row numbers under an empty name.
  if (!header.names.empty() && header.names.front().empty() && !roles.is_categorical(0)) taken[0] = true;
  for (int column = 0; column < header.columns; ++column) {
    if (!taken[column]) roles.features.push_back(column);
  }
  if (roles.targets.empty() && options.labels.empty() && !header.image && !roles.features.empty()) {
    roles.targets.push_back(roles.features.back());
    roles.features.pop_back();
  }
  if (roles.split_key && std::ranges::count(roles.targets, *roles.split_key) > 0) {
    fail<OptionError>("{}: {} is the target, so it cannot also split the rows; check --target", source,
                      header.describe(*roles.split_key));
  }
  if (roles.features.empty()) {
    fail<DataError>(
        "{}: no column is left for features; name the separator with --separator, or give targets with "
        "--labels",
        source);
  }
  std::ranges::copy(derivatives, std::back_inserter(roles.targets));
  return roles;
}

ColumnRoles Schema::match(const Header& other, const std::string& source, bool with_targets) const {
  if (with_targets && roles.targets.empty()) {
    fail<DataError>("{}: the model's targets came from a file of their own; give this data's with --labels",
                    source);
  }
  ColumnRoles found{.features = roles.features,
                    .targets = with_targets ? roles.targets : std::vector<int>(),
                    .for_model = true};
  if (!header.names.empty() && !other.names.empty()) {
    found.features = match_names(header, found.features, other, source);
    found.targets = match_names(header, found.targets, other, source);
    return found;
  }
  if (other.columns == header.columns) return found;
  if (other.columns == std::ssize(roles.features)) {
    std::iota(found.features.begin(), found.features.end(), 0);
  } else if (other.columns == header.columns - std::ssize(roles.targets)) {
    for (int& column : found.features)
      column -=
          static_cast<int>(std::ranges::count_if(roles.targets, [&](int target) { return target < column; }));
  } else {
    fail<DataError>(
        "{}: a row has {} values, but the model takes {} features; check that the two belong together",
        source, other.columns, roles.features.size());
  }
  if (with_targets)
    fail<DataError>("{}: it has the features but no targets; add them, or give --labels", source);
  return found;
}

}  // namespace sprintnn
