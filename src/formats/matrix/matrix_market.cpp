#include "formats/matrix/matrix_market.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "core/words.hpp"

namespace sprintnn {
namespace {

class MarketReader {
 public:
  explicit MarketReader(InputStream& stream) : stream_(stream) {}

  MatrixArray<double> read() {
    read_banner();
    read_sizes();
    // The matrix is allocated only once the file has kept its header's promise.
    std::vector<Place> places;
    std::vector<double> values;
    while (std::ssize(values) < count_) {
      if (!next_data_line()) {
        fail<DataError>("{}: its header promises {} entries, but it ends after {}; fetch or save it again",
                        stream_.name(), count_, values.size());
      }
      expect_words((sparse_ ? 2 : 0) + (pattern_ ? 0 : 1));
      if (sparse_) places.push_back(read_place());
      values.push_back(pattern_ ? 1 : read_value());
    }
    if (next_data_line())
      refuse(fmt::format("more follows the {} entries that the header promises; correct the count", count_));
    if (!sparse_ && mirror_ == 0) return {{rows_, columns_}, std::move(values), true};

    MatrixArray<double> matrix{{rows_, columns_}, std::vector<double>(rows_ * columns_)};
    auto value = values.begin();
    const auto add = [&](Place place) {
      matrix.values[place.row * columns_ + place.column] += *value;
      if (mirror_ != 0 && place.row != place.column)
        matrix.values[place.column * columns_ + place.row] += mirror_ * *value;
      ++value;
    };
    std::ranges::for_each(places, add);
    for (Index column = 0; column < columns_ && !sparse_; ++column) {
      for (Index row = column + (mirror_ < 0 ? 1 : 0); row < rows_; ++row) add({row, column});
    }
    return matrix;
  }

 private:
  /// 32,768 squared: 8 GiB, which a sparse file of a few lines can ask for.
  static constexpr Index kMostEntries = Index{1} << 30U;
  static constexpr std::size_t kLongestLine = 1U << 16U;

  struct Place {
    Index row;
    Index column;
  };

  [[noreturn]] void refuse(std::string_view problem) const {
    fail<DataError>("{}, line {}: {}", stream_.name(), line_, problem);
  }

  bool next_line() {
    const std::string_view text = stream_.peek(kLongestLine + 2);
    if (text.empty()) return false;
    ++line_;
    const std::size_t end =
        std::ranges::find_if(text, [](char c) { return c == '\n' || c == '\r'; }) - text.begin();
    if (end > kLongestLine) refuse("it is longer than 64 KiB; give one entry a line");
    split_words(text.substr(0, end), words_);
    stream_.skip(std::min(text.size(), end + (text.substr(end).starts_with("\r\n") ? 2 : 1)));
    return true;
  }

  bool next_data_line() {
    while (next_line()) {
      if (!words_.empty() && !words_.front().starts_with('%')) return true;
    }
    return false;
  }

  void expect_words(int count) const {
    if (std::ssize(words_) != count)
      refuse(fmt::format("it has {} fields where the header calls for {}; correct one of them", words_.size(),
                         count));
  }

  std::string one_of(std::string_view word, std::initializer_list<std::string_view> choices) const {
    std::string lower = in_lower_case(word);
    if (std::ranges::count(choices, lower) == 0)
      refuse(fmt::format("{} is not supported; use one of {}", in_quotes(word), fmt::join(choices, ", ")));
    return lower;
  }

  void read_banner() {
    while (next_line() && words_.empty()) continue;
    if (words_.size() != 5)
      refuse("the header is malformed; write one like %%MatrixMarket matrix array real general");
    one_of(words_[1], {"matrix"});
    sparse_ = one_of(words_[2], {"array", "coordinate"}) == "coordinate";
    pattern_ = one_of(words_[3], {"real", "double", "integer", "unsigned-integer", "pattern"}) == "pattern";
    const std::string symmetry = one_of(words_[4], {"general", "symmetric", "skew-symmetric", "hermitian"});
    mirror_ = symmetry == "general" ? 0 : symmetry == "skew-symmetric" ? -1 : 1;
    if (pattern_ && !sparse_) refuse("an array cannot be a pattern; use coordinate");
  }

  [[nodiscard]] Index whole_number(std::size_t word, std::string_view what, Index least, Index most) const {
    const double number = parse_number(words_[word]).value_or(-1);
    if (number != std::floor(number) || number < static_cast<double>(least) ||
        number > static_cast<double>(most)) {
      refuse(fmt::format("the {} is {}; give a whole number from {} to {}", what, in_quotes(words_[word]),
                         least, most));
    }
    return static_cast<Index>(number);
  }

  void read_sizes() {
    if (!next_data_line()) refuse("the file ends before the matrix's size; fetch or save it again");
    expect_words(sparse_ ? 3 : 2);
    rows_ = whole_number(0, "number of rows", 1, kMostEntries);
    columns_ = whole_number(1, "number of columns", 1, kMostEntries);
    if (rows_ * columns_ > kMostEntries) {
      refuse(fmt::format(
          "{} x {} is more than the {} entries that are read as a dense matrix; use a sparse solver", rows_,
          columns_, kMostEntries));
    }
    if (mirror_ != 0 && rows_ != columns_)
      refuse("only a square matrix can be symmetric; declare it general");
    count_ = sparse_        ? whole_number(2, "number of entries", 0, kMostEntries)
             : mirror_ == 0 ? rows_ * columns_
                            : rows_ * (rows_ + mirror_) / 2;
  }

  Place read_place() {
    const Place place{whole_number(0, "row", 1, rows_) - 1, whole_number(1, "column", 1, columns_) - 1};
    has_lower_ = has_lower_ || place.row > place.column;
    has_upper_ = has_upper_ || place.row < place.column;
    if (mirror_ != 0 && has_lower_ && has_upper_)
      refuse("entries stand on both sides of the diagonal; list one triangle, or declare the matrix general");
    return place;
  }

  [[nodiscard]] double read_value() const {
    // Fortran writes the exponent of a double with a D.
    std::string spelling(words_.back());
    std::ranges::replace_if(spelling, [](char c) { return to_lower(c) == 'd'; }, 'e');
    const std::optional<double> value = parse_number(spelling);
    if (!value)
      refuse(fmt::format("{} is not a finite number; write one as 1234.5, and no NaN",
                         in_quotes(words_.back())));
    return *value;
  }

  InputStream& stream_;
  std::vector<std::string_view> words_;
  Index line_ = 0;
  bool sparse_ = false;
  bool pattern_ = false;
  int mirror_ = 0;  ///< The factor from an entry to its image across the diagonal.
  Index rows_ = 0;
  Index columns_ = 0;
  Index count_ = 0;
  bool has_lower_ = false;
  bool has_upper_ = false;
};

}  // namespace

bool is_matrix_market(InputStream& stream) {
  // A byte-order mark or a blank line may come first.
  constexpr std::size_t kStart = 24;
  return in_lower_case(stream.peek(kStart).substr(0, kStart)).find("%matrixmarket") != std::string::npos;
}

MatrixArray<double> read_matrix_market(InputStream& stream) { return MarketReader(stream).read(); }

}  // namespace sprintnn
