// Works out what each column of a text file holds, and how that is written, from a sample of its cells.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "data/columns.hpp"

namespace sprintnn {

struct CellFormat {
  ColumnKind kind = ColumnKind::number;
  bool decimal_comma = false;
  bool day_first = false;
  /// Written after every number, as in "12 kg".
  std::string unit = {};

  /// The value of a cell of any kind but a category.
  [[nodiscard]] std::optional<double> read(std::string_view cell) const;
};

struct SampledCell {
  std::string_view text;
  Index line = 0;
};

/// Cells that can be read in two ways, and those that show which is meant.
struct Readings {
  Index only_first = 0;
  Index only_second = 0;
  std::optional<SampledCell> doubtful = {};

  void add(const SampledCell& cell, std::optional<double> first, std::optional<double> second);
  /// Whether the second reading is meant, if any cell shows it.
  [[nodiscard]] std::optional<bool> verdict() const;
};

/// What a sample shows of one column. Missing cells are not counted.
struct ColumnSurvey {
  explicit ColumnSurvey(std::span<const SampledCell> sample);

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
  Readings decimal;  ///< Point, or comma.
  Readings order;    ///< Month first, or day first.

  static constexpr Index kManyNumbers = 1000;

  /// A few words among numbers are mistakes to report, and do not make the numbers categories.
  [[nodiscard]] ColumnKind likeliest_kind() const;
};

/// Settles each column's doubts by its own cells, or else by the file's other columns.
class FormatChooser {
 public:
  FormatChooser(std::string source, char separator, const TextOptions& options)
      : source_(std::move(source)), separator_(separator), options_(options) {}

  void add_evidence(const ColumnSurvey& survey, ColumnKind kind);

  /// Throws `DataError`, with the flag that would settle it, if the file leaves the format in doubt.
  [[nodiscard]] CellFormat choose(const ColumnSurvey& survey, ColumnKind kind,
                                  const std::string& column) const;

 private:
  std::string source_;
  char separator_;
  const TextOptions& options_;
  Readings decimal_;
  Readings order_;
};

}  // namespace sprintnn
