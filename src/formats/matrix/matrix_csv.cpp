#include "formats/matrix/matrix_csv.hpp"

#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "core/words.hpp"
#include "formats/table/csv_records.hpp"

namespace sprintnn {
namespace {

/// Such as #DIV/0!, which is no comment.
bool is_spreadsheet_error(std::string_view cell) {
  return cell == "#N/A" || (cell.starts_with('#') && cell.find_first_of(" !?") == cell.size() - 1);
}

/// A damaged or missing number counts too, so that its row is refused instead of passing for a heading.
bool resembles_number(std::string_view cell) {
  return cell.find_first_of("+-.0123456789") == 0 || is_spreadsheet_error(cell) ||
         is_one_of(cell, {"nan", "inf", "infinity", "na", "n/a", "null"});
}

class CsvMatrixReader {
 public:
  explicit CsvMatrixReader(InputStream& stream) : name_(stream.name()), records_(stream) {}

  MatrixArray<double> read() {
    while (records_.next()) {
      cells_.assign(records_.cells().begin(), records_.cells().end());
      while (!cells_.empty() && cells_.back().empty()) cells_.pop_back();
      if (cells_.empty() || (cells_.front().starts_with('#') && !is_spreadsheet_error(cells_.front())))
        continue;
      if (rows_ == 0 && std::ranges::none_of(cells_, resembles_number)) continue;
      if (cells_.size() == 1) split_words(cells_.front(), cells_);
      add_row();
    }
    if (rows_ == 0) fail<DataError>("{}: it holds no numbers; give a row of the matrix on each line", name_);
    if (!doubtful_comma_.empty() && (has_point_ || !has_decimal_comma_)) {
      fail<DataError>("{}: its comma could mark decimals or thousands; write numbers as 1234.5",
                      doubtful_comma_);
    }
    return {{rows_, std::ssize(values_) / rows_}, std::move(values_)};
  }

 private:
  void add_row() {
    if (rows_ > 0 && std::ssize(cells_) * rows_ != std::ssize(values_)) {
      fail<DataError>(
          "{}, line {}: it has {} entries, but the rows above have {}; make the rows equally long", name_,
          records_.line(), cells_.size(), std::ssize(values_) / rows_);
    }
    for (std::size_t column = 0; column < cells_.size(); ++column) values_.push_back(number_in(column));
    ++rows_;
  }

  [[nodiscard]] std::string place_of(std::size_t column) const {
    return fmt::format("{}, line {}, column {}: {}", name_, records_.line(), column + 1,
                       in_quotes(cells_[column]));
  }

  double number_in(std::size_t column) {
    const std::string_view cell = cells_[column];
    if (const std::optional<double> number = parse_number(cell)) {
      has_point_ = has_point_ || cell.find('.') != std::string_view::npos;
      return *number;
    }
    std::string pointed(cell);
    std::ranges::replace(pointed, ',', '.');
    const std::optional<double> number = parse_number(pointed);
    if (!number) {
      fail<DataError>("{} is not a finite number; give one in every cell, without NaN or row labels",
                      place_of(column));
    }
    // As in 1,234 but not 0,234 or 1,23.
    if (cell.size() - cell.find(',') == 4 && std::abs(*number) >= 1 && std::abs(*number) < 1000) {
      if (doubtful_comma_.empty()) doubtful_comma_ = place_of(column);
    } else {
      has_decimal_comma_ = true;
    }
    return *number;
  }

  std::string name_;
  CsvRecords records_;
  std::vector<std::string_view> cells_;
  std::vector<double> values_;
  Index rows_ = 0;
  bool has_point_ = false;
  bool has_decimal_comma_ = false;
  std::string doubtful_comma_;
};

}  // namespace

MatrixArray<double> read_csv_matrix(InputStream& stream) { return CsvMatrixReader(stream).read(); }

}  // namespace sprintnn
