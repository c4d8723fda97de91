// Every reader of tables ends here, so that the same rows become the same table from any source.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "data/fields.hpp"
#include "data/float_store.hpp"
#include "data/offsets.hpp"

namespace sprintnn {

class TableBuilder {
 public:
  /// `table` has its source, format and header, and any separator and notes. The request must outlive this.
  TableBuilder(Table table, const TableRequest& request);
  TableBuilder(const TableBuilder&) = delete;
  TableBuilder& operator=(const TableBuilder&) = delete;

  [[nodiscard]] Table& table() { return table_; }
  [[nodiscard]] Fields& fields() { return fields_; }
  /// The columns that the request wants as text.
  [[nodiscard]] const std::vector<int>& kept_columns() const { return kept_columns_; }

  /// Each row has a value for each field, and a cell for each kept column. One whose target is missing is
  /// left out.
  void append(std::span<const double> rows, std::span<const std::string_view> kept = {});
  /// Polls the request, and hands it the rows so far if it wants batches and they make one.
  void deliver();

  /// Appends and delivers whole rows of a source that holds nothing but numbers.
  void append_numbers(std::span<const double> rows);

  /// Gives the categories their final codes. With `judge`, and no model, it also removes the columns that
  /// teach nothing.
  Table finish(bool judge = true);

 private:
  void start();
  void append_row(std::span<const double> row, std::span<float> features);
  [[nodiscard]] StridedColumn column(int feature) const {
    return {values_.values(), feature, table_.features()};
  }
  void note_matches();

  Table table_;
  const TableRequest& request_;
  Fields fields_;
  std::vector<int> kept_columns_;
  FloatStore values_;
  bool started_ = false;
  /// The features that are more than rounded to float32, and what each needs for that.
  std::vector<int> watched_;
  std::vector<OffsetFitter> fitters_;
  std::vector<Index> unknown_rows_;
  Index rows_seen_ = 0;
  Index rows_without_target_ = 0;
};

/// Adds a value that `Fields` gave for a target's field.
void append_target(TargetColumn& target, const Field& field, double value);
/// Gives a target its spellings once it has its rows. Returns notes.
std::vector<std::string> complete_target(TargetColumn& target, const Fields& fields, const Field& field,
                                         bool for_model);

/// Tells the user of the rows that were left out for that reason, if any.
void note_rows_without_target(Table& table, Index rows);

}  // namespace sprintnn
