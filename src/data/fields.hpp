// The one place where cells become values, whether they come from a file, an array or a data frame.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "data/categories.hpp"
#include "data/cells.hpp"
#include "data/conventions.hpp"
#include "data/request.hpp"

namespace sprintnn {

/// A column that is being read.
struct Field {
  enum class Role { feature, target, weight, split_key };

  int column = 0;
  Role role = Role::feature;
  /// Set from the start if the user or a model says what it is, and otherwise by its first values.
  std::optional<ColumnKind> kind = {};
  bool surveyed = false;
  Notation notation = {};
  /// The column's notation in the model, if it has one.
  const Notation* trained = nullptr;
  Evidence evidence = {};
  /// Why it should be left out, if its first cells show that.
  std::string_view useless = {};

  /// Set if any cell that is a plain number with this decimal mark means just that.
  char plain_mark = 0;
  /// Whether cells are kept as codes of their spellings: categories, and targets that may be classes.
  bool coded = false;
  Dictionary dictionary = {};

  /// A model's categories or classes that would otherwise pass for missing values.
  std::vector<std::string> present_words = {};
  /// For a model's category, the code of each spelling in the dictionary, and a few that it does not know.
  std::optional<CategoryMatcher> matcher = {};
  std::vector<int> known_codes = {};
  std::vector<std::string> unknown = {};
};

/// For each field, cells that are not missing.
using CellSamples = std::vector<std::vector<SampledCell>>;

/// The fields of a table: its features, then its targets, then any weight and split key. Many threads may
/// call `read` at once. What that declines goes to `settle` and `resolve` on one thread, in the order of the
/// source, so that no result depends on the threads.
class Fields {
 public:
  /// The table has its source, its header, its roles and its separator. It receives the notes.
  Fields(Table& table, const TableRequest& request);

  [[nodiscard]] std::size_t size() const { return fields_.size(); }
  [[nodiscard]] Field& operator[](std::size_t index) { return fields_[index]; }
  [[nodiscard]] const Field& operator[](std::size_t index) const { return fields_[index]; }

  [[nodiscard]] bool is_missing(const Field& field, std::string_view cell) const;

  /// What `read` gives for a cell that needs a new code, a decision on its column, or an error. No value is
  /// infinite, and a `std::optional` here costs a fifth of the time that a file takes to read.
  static constexpr double kDeclined = HUGE_VAL;

  /// A number, 0 or 1, days since 1970, or a code; NaN if it is missing.
  [[nodiscard]] double read(const Field& field, std::string_view cell) const {
    if (field.plain_mark != 0) {
      if (const double value = parse_plain_number(cell, field.plain_mark); std::abs(value) <= largest_)
        return value;
    }
    return read_written(field, cell);
  }

  /// Whether `settle` has anything left to decide about the field.
  [[nodiscard]] static bool is_open(const Field& field);

  /// Decides the kinds and the notations that the samples bear on. If they leave a doubt, it asks
  /// `look_ahead`, if that is set, for samples from further on, until that returns false.
  void settle(const CellSamples& samples, const std::function<bool(CellSamples&)>& look_ahead = {});

  /// As `read`, for a cell that `settle` has seen. Throws `DataError` if it does not fit its column.
  double resolve(Field& field, const SampledCell& cell);

  /// Says that the field's column holds values of this kind, and no text. `convert` then takes each of them.
  void declare(Field& field, ColumnKind given);
  double convert(Field& field, ColumnKind given, double value, Index row);

  /// Counts a column of numbers with fractions as a sign of decimal points in the columns of text.
  void add_decimal_point() { decimals_.add({.only_first = 1}, std::nullopt); }

  /// Takes the features that are `useless` out of the fields and the table.
  void leave_out_useless();

  /// What a coded field's codes stand for. A target's numbers lose their marks.
  [[nodiscard]] std::vector<std::string> spellings(const Field& field) const;

  /// Gives the table its `reading`.
  void record_reading() const;

  /// The start of a message about a cell.
  [[nodiscard]] std::string place(const Field& field, Index line) const;

 private:
  void add_field(int column, Field::Role role, std::size_t index);
  [[nodiscard]] double read_written(const Field& field, std::string_view cell) const;
  [[nodiscard]] std::optional<double> parse(const Field& field, std::string_view cell) const;
  [[nodiscard]] std::string problem_with(const Field& field, std::string_view cell) const;
  double code_of(Field& field, const SampledCell& cell);
  void note(const Field& field, const std::string& remark);
  void compare_zones(const Field& field);

  // In field_judging.cpp.
  void weigh(const CellSamples& samples, bool first_sight);
  void choose_kind(Field& field, const ColumnSurvey& survey, std::span<const SampledCell> sample);
  void remark_on_guess(Field& field, const ColumnSurvey& survey, std::span<const SampledCell> sample);
  void choose_unit(Field& field, const ColumnSurvey& survey, std::span<const SampledCell> sample);
  [[nodiscard]] std::optional<Convention::Answer> answer_for(const Field& field) const;
  void choose_convention(Field& field);

  Table& table_;
  const TableRequest& request_;
  std::vector<Field> fields_;
  std::vector<double> missing_numbers_;
  double largest_;
  Convention decimals_;
  Convention dates_;
};

}  // namespace sprintnn
