// Turns a piece of a text file into numbers. Pieces are independent, so threads take them in any order.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "data/fields.hpp"
#include "formats/table/csv_layout.hpp"

namespace sprintnn {

/// How all of a file's pieces are read.
struct CsvRowRules {
  const CsvLayout& layout;
  const Fields& fields;
  /// The columns that are wanted as text.
  std::span<const int> kept_columns;
  /// A matrix has no empty rows, so those are skipped.
  bool numbers_only = false;

  /// Whether the record is a comment, or otherwise no row.
  [[nodiscard]] bool skips(const CsvSplitter& record) const;
};

/// Lines are counted from 0 within the piece.
class CsvPiece {
 public:
  /// A cell that `Fields::read` declined.
  struct Deferred {
    SampledCell cell;
    std::size_t field = 0;
    /// Its place in `values`.
    std::size_t at = 0;
  };

  /// A record that spans these lines.
  struct Span {
    Index first = 0;
    Index last = 0;
  };

  struct Fault {
    Span lines;
    /// Null for the record as a whole.
    const Field* field = nullptr;
    std::string problem;
  };

  /// Reads until the end of the text, or the first fault.
  void parse(std::string_view text, const CsvRowRules& rules);

  [[nodiscard]] Index lines() const { return splitter_->lines(); }

  /// Both row after row. The cells are valid until the next `parse`.
  std::vector<double> values;
  std::vector<std::string_view> kept;
  std::vector<Deferred> deferred;
  Index comments = 0;
  /// The first record whose quotes seem to enclose whole rows.
  std::optional<Span> swallowed_rows;
  std::optional<Fault> fault;

 private:
  void parse_row(const Cells& cells, const CsvRowRules& rules);
  [[nodiscard]] Span span() const { return {splitter_->lines_before(), splitter_->lines() - 1}; }

  std::optional<CsvSplitter> splitter_;
};

}  // namespace sprintnn
