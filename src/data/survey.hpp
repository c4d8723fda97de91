// What a sample of a column's cells shows of its kind, and of how its values are written.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "core/arithmetic.hpp"
#include "sprintnn/dataset.hpp"

namespace sprintnn {

struct SampledCell {
  std::string_view text;
  /// The line of a file, or the row of a column in memory, from 1.
  Index line = 0;
};

/// For a choice between two ways of reading a column: a decimal point or a comma, the month first or the day.
struct Evidence {
  /// The cells that can be read in one way only.
  Index only_first = 0;
  Index only_second = 0;
  /// The first cell that has a different value under each; on line 0 if there is none.
  std::string doubtful = {};
  Index doubtful_line = 0;

  void add(const SampledCell& cell, std::optional<double> first, std::optional<double> second);
  void add(const Evidence& more);
  /// Whether most of the cells that show it want the second way.
  [[nodiscard]] std::optional<bool> majority() const;
  /// The same, unless any of them disagree.
  [[nodiscard]] std::optional<bool> consensus() const;
};

/// The word or the symbol that goes with the number in a cell. Empty if it has none, or is no number.
std::string_view unit_in(std::string_view cell);

std::string_view without_unit(std::string_view cell, std::string_view unit);

/// Missing cells are not counted. The views lie in the sample's text.
struct ColumnSurvey {
  /// Without a `known_unit`, a word that follows every number is taken for the unit.
  ColumnSurvey(std::span<const SampledCell> sample, std::string_view known_unit);

  Index cells = 0;
  Index characters = 0;
  Index numbers = 0;
  Index dates = 0;
  Index booleans = 0;
  /// Numbers are told apart only up to `kManyNumbers`.
  Index distinct_numbers = 0;
  Index distinct_others = 0;
  std::string_view unit;
  /// Neither a number nor a date; on line 0 if there is none.
  SampledCell first_word;
  /// A number such as 0117, which may be a code.
  SampledCell first_padded;
  /// Whether any date names its zone, and whether any names none.
  bool has_zoned = false;
  bool has_unzoned = false;
  Evidence decimal;
  Evidence order;

  static constexpr Index kManyNumbers = 1000;

  /// A few words among numbers are mistakes to report, and do not make the numbers categories.
  [[nodiscard]] ColumnKind likeliest_kind() const;
};

/// Two cells in different units, if the sample is of measurements. Sizes that recur, such as 1d and 2h, and
/// codes such as 12A or 3rd, are categories.
std::optional<std::pair<SampledCell, SampledCell>> mixed_units(std::span<const SampledCell> sample,
                                                               const ColumnSurvey& survey);

}  // namespace sprintnn
