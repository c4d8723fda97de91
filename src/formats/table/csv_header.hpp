// Tells a header from titles above it, units below it, and data, when no model names the columns.
#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "formats/table/csv_layout.hpp"
#include "formats/table/csv_opening.hpp"

namespace sprintnn {

class HeaderFinder {
 public:
  /// If the layout has names, they tell which columns the model takes for categories.
  HeaderFinder(const std::vector<CsvRecord>& records, const CsvLayout& layout, const CsvHints& hints);

  /// Returns the header's place among the records, if there is one, and that of the first row of data.
  [[nodiscard]] std::pair<std::optional<std::size_t>, std::size_t> find(std::optional<bool> has_header) const;

  /// The place of the first row of data below that header.
  [[nodiscard]] std::size_t first_row_below(std::size_t header) const;

  /// The count 0, 1, 2 … that data frames give nameless columns, or words that their columns never repeat.
  [[nodiscard]] bool names_columns(std::size_t index) const;

  /// Whether the record has a word of its own above a column whose every other word recurs.
  [[nodiscard]] bool has_lone_word(std::size_t index) const;

 private:
  /// What a record has in the columns that further down hold numbers or dates.
  struct Contents {
    int words = 0;
    int values = 0;
    bool ascending = true;
  };

  [[nodiscard]] Contents contents(const Cells& cells) const;
  [[nodiscard]] bool is_sparse(const Cells& cells) const;
  [[nodiscard]] bool is_title(const Cells& cells) const;
  [[nodiscard]] bool is_units(const Cells& cells) const;
  [[nodiscard]] bool is_models_row(const Cells& cells) const;
  [[nodiscard]] bool has_words_above_values(const Cells& cells) const;
  [[nodiscard]] bool has_numbers_for_names(std::size_t index) const;
  /// The cells of a column that are not missing, below that record.
  [[nodiscard]] Cells cells_below(std::size_t index, std::size_t column) const;

  const std::vector<CsvRecord>& records_;
  const CsvLayout& layout_;
  const CsvHints& hints_;
  std::vector<bool> typed_;
};

}  // namespace sprintnn
