#include "data/columns.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <numeric>
#include <unordered_map>

#include "core/fail.hpp"
#include "core/text.hpp"

namespace sprintnn {
namespace {

std::string list_columns(const Header& header) {
  constexpr int kShown = 12;
  if (header.names.empty())
    return fmt::format("it has no header, so use a number from 1 to {}", header.columns);
  std::vector<std::string> shown(std::min(header.columns, kShown));
  std::ranges::transform(std::span(header.names).first(shown.size()), shown.begin(), in_quotes);
  return fmt::format("its {} columns are {}{}", header.columns, fmt::join(shown, ", "),
                     header.columns > kShown ? ", ..." : "");
}

/// Data frames are saved with their row numbers under an empty name, and a trailing separator makes another.
bool is_nameless(const Header& header, int column) {
  return !header.names.empty() && header.names[column].empty();
}

int find_column(const Header& header, const std::string& source, const std::string& wanted) {
  if (const auto named = std::ranges::find(header.names, wanted); named != header.names.end()) {
    return static_cast<int>(named - header.names.begin());
  }
  if (wanted == "first") return 0;
  if (wanted == "last")
    return header.columns - (header.columns > 1 && is_nameless(header, header.columns - 1) ? 2 : 1);
  int number = 0;
  const char* const end = wanted.data() + wanted.size();
  if (std::from_chars(wanted.data(), end, number).ptr == end && number >= 1 && number <= header.columns)
    return number - 1;
  fail<DataError>("{}: there is no column {}; {}", source, in_quotes(wanted), list_columns(header));
}

std::vector<int> match_names(const Header& known, const std::vector<int>& wanted, const Header& other,
                             const std::string& source) {
  std::unordered_map<std::string_view, int> places;
  for (int column = 0; column < other.columns; ++column) places.emplace(other.names[column], column);
  std::vector<int> found;
  for (const int column : wanted) {
    const auto place = places.find(known.names[column]);
    if (place == places.end()) {
      fail<DataError>("{}: the column {}, which the model needs, is missing; {}", source,
                      in_quotes(known.names[column]), list_columns(other));
    }
    found.push_back(place->second);
  }
  return found;
}

}  // namespace

std::string Header::name(int column) const {
  return names.empty() ? fmt::format("column {}", column + 1) : names[column];
}

std::vector<std::string> Header::names_of(const std::vector<int>& chosen) const {
  std::vector<std::string> result(names.empty() ? 0 : chosen.size());
  for (std::size_t i = 0; i < result.size(); ++i) result[i] = names[chosen[i]];
  return result;
}

std::string Header::describe(int column) const {
  return fmt::format("column {}{}", column + 1, names.empty() ? "" : " (" + in_quotes(names[column]) + ")");
}

ColumnRoles roles_for_training(const Header& header, const std::string& source, const LoadOptions& options) {
  if (!options.labels.empty() && !options.target.empty())
    fail<OptionError>("give --target or --labels, not both");
  ColumnRoles roles;
  std::vector<bool> taken(header.columns);
  const auto take = [&](const std::string& wanted) {
    const int column = find_column(header, source, wanted);
    if (taken[column]) {
      fail<OptionError>("{}: {} is named twice as a target or weight; check --target", source,
                        header.describe(column));
    }
    taken[column] = true;
    return column;
  };
  for (const std::string& target : options.target) roles.targets.push_back(take(target));
  if (roles.targets.empty() && options.labels.empty() && !header.image) roles.targets.push_back(take("last"));
  if (!options.weight.empty()) roles.weight = take(options.weight);

  for (int column = 0; column < header.columns; ++column) {
    if (!taken[column] && !((column == 0 || column + 1 == header.columns) && is_nameless(header, column)))
      roles.features.push_back(column);
  }
  if (roles.features.empty()) {
    fail<DataError>(
        "{}: no column is left for features; separate columns with commas, or give targets with --labels",
        source);
  }
  return roles;
}

ColumnRoles Schema::match(const Header& other, const std::string& source, bool with_targets) const {
  if (with_targets && roles.targets.empty()) {
    fail<DataError>("{}: the model's targets came from a file of their own; give this data's with --labels",
                    source);
  }
  const std::vector<int> targets = with_targets ? roles.targets : std::vector<int>();
  if (!header.names.empty() && !other.names.empty()) {
    return {match_names(header, roles.features, other, source), match_names(header, targets, other, source)};
  }
  if (other.columns == header.columns) return {roles.features, targets};
  if (other.columns != std::ssize(roles.features)) {
    fail<DataError>(
        "{}: a row has {} values, but the model takes {} features; check that the two belong together",
        source, other.columns, roles.features.size());
  }
  if (with_targets)
    fail<DataError>("{}: it has the features but no targets; add them, or give --labels", source);
  ColumnRoles all{std::vector<int>(other.columns)};
  std::iota(all.features.begin(), all.features.end(), 0);
  return all;
}

}  // namespace sprintnn
