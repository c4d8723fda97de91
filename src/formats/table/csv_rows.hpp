// Turns a piece of a text file into numbers. Pieces are independent, so threads take them in any order.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "data/categories.hpp"
#include "formats/table/csv_formats.hpp"
#include "formats/table/csv_layout.hpp"

namespace sprintnn {

/// A column that is being read.
struct CsvField {
  int column = 0;
  /// Unset until the column has shown a value.
  std::optional<CellFormat> format = {};
  /// Whether cells are kept as codes of their spellings: categories, and targets that may be classes.
  bool coded = false;
  /// Set if any cell that is a plain number means just that.
  char decimal_mark = 0;
  Dictionary dictionary = {};
};

/// The features come first among the fields, then the targets, then any weight.
struct CsvFields {
  std::vector<CsvField> all;
  std::size_t features = 0;
  std::size_t targets = 0;
  std::vector<std::string> missing;

  [[nodiscard]] bool is_missing(const CsvField& field, std::string_view cell) const;
};

/// What is wrong on a line, counted within its piece.
struct CsvFault {
  Index line = 0;
  /// Null for the line as a whole.
  const CsvField* field = nullptr;
  std::string problem;
};

class CsvPiece {
 public:
  /// A cell that needs a new code, or a format. Those are given on one thread, in the order of the file.
  struct Deferred {
    SampledCell cell;
    std::size_t field = 0;
    std::size_t row = 0;
  };

  /// Reads until the end of the text, or the first fault.
  void parse(std::string_view text, const CsvLayout& layout, const CsvFields& fields);

  /// Stores a cell whose field is ready for it, or returns what is wrong.
  std::optional<CsvFault> resolve(const Deferred& deferred_cell, CsvFields& fields);

  [[nodiscard]] Index lines() const { return splitter_->lines(); }

  std::size_t rows = 0;
  Index rows_without_target = 0;
  Index comments = 0;
  /// Both row after row.
  std::vector<float> features;
  std::vector<double> others;
  std::vector<Deferred> deferred;
  std::optional<CsvFault> fault;

 private:
  void parse_row(const CsvFields& fields);
  double value_of(std::string_view cell, const CsvFields& fields, std::size_t index);

  std::string_view text_;
  std::optional<CsvSplitter> splitter_;
};

}  // namespace sprintnn
