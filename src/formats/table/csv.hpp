#pragma once

#include <functional>
#include <span>

#include "data/fields.hpp"
#include "formats/table/csv_layout.hpp"

namespace sprintnn {

/// The source, header, separator and notes of a table with that layout.
Table describe_csv(const TextStream& text, const CsvLayout& layout);

/// What receives the rows of delimited text.
struct CsvSink {
  /// Takes rows as `TableBuilder::append` does, in the file's order, on any thread.
  std::function<void(std::span<const double>, std::span<const std::string_view>)> append;
  /// If set, called now and then on the reader's own thread, while no other runs.
  std::function<void()> pause = {};
  std::span<const int> kept_columns = {};
};

/// Reads the rows below a layout in one pass, and completes the table's format and notes. Each column's kind
/// is judged from the first two megabytes, or from its first values if they come later, and a cell that does
/// not fit it is an error. No result depends on the number of threads.
void read_csv_rows(TextStream& text, const CsvLayout& layout, const CsvHints& hints, Table& table,
                   Fields& fields, const CsvSink& sink, int threads);

Table read_csv(TextStream& text, const TableRequest& request);

}  // namespace sprintnn
