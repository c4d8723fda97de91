#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace sprintnn {

struct Table;

/// How a text file is written. What is left unset is worked out from the file, and is an error if the file
/// leaves it in doubt.
struct TextOptions {
  /// A space stands for any run of spaces and tabs.
  char separator = 0;
  std::optional<bool> header = {};
  std::optional<bool> decimal_comma = {};
  /// Whether 01/02/2024 is in February.
  std::optional<bool> day_first = {};
  /// Cells that mean a missing value, besides the usual ones. For a model's data they replace those that it
  /// was trained with. A number among them is missing in arrays and columns too.
  std::vector<std::string> missing = {};
  /// As `Execution::threads`.
  int threads = 0;
  /// A name that iconv knows, such as "GBK" or "Shift_JIS".
  std::string encoding = {};
};

/// Each column is given as a name, a number from 1, "first" or "last".
struct LoadOptions {
  /// The columns to predict. Empty means the last column of a table, unless `labels` is given.
  std::vector<std::string> target = {};
  /// A file that holds the targets, one row for each row of the data.
  std::filesystem::path labels = {};
  /// A column of per-row weights for the loss.
  std::string weight = {};
  /// Columns to leave out.
  std::vector<std::string> drop = {};
  /// Columns whose values are categories, exactly as they are spelt, even if they look like numbers,
  /// identifiers or free text.
  std::vector<std::string> categorical = {};
  TextOptions text = {};
  /// Rows with the same value in this column are held out together. The column is no feature.
  std::string split_by_group = {};
  /// The newest rows by this column of dates or numbers are held out, and the final model is then trained on
  /// all the rows. The column stays a feature unless it is dropped.
  std::string split_by_time = {};
  /// Columns that hold a target's derivatives, each named as "dTARGET/dFEATURE". They are no features, and
  /// training fits them along with the values, by `Optimizer::lm`.
  std::vector<std::string> derivatives = {};
};

/// Rows in the caller's memory, row after row. Give `labels`, `targets` or neither.
struct Arrays {
  std::span<const float> features = {};  ///< NaN is a missing value.
  std::size_t columns = 0;
  std::span<const std::string> labels = {};  ///< One class a row.
  std::span<const float> targets = {};       ///< One or more numbers a row.
  std::span<const float> weights = {};       ///< One weight a row, or empty.
  /// Uses `features` in place. They must then stay alive and unchanged while the dataset or a copy lives.
  bool borrow = false;
  /// At most one of the two, with a value for each row. They act as `LoadOptions::split_by_group` and
  /// `LoadOptions::split_by_time` do.
  std::span<const double> groups = {};
  std::span<const double> times = {};
  /// As `LoadOptions::derivatives`: those of every target by every feature, as [row][target][feature].
  std::span<const double> derivatives = {};
};

/// A `category` is taken exactly as it is spelt, and only "" and "?" are missing. `text` is read as a file's
/// cells are, and so becomes one of the other kinds.
enum class ColumnKind { number, category, boolean, date, text };

/// One column of a table in the caller's memory.
struct Column {
  /// Either every column has a name or none has.
  std::string name = {};
  ColumnKind kind = ColumnKind::number;
  /// A number, 0 or 1, seconds since 1970 in UTC, or for a category or text an index into `categories`. NaN
  /// is a missing value. A date is held as float32 days, so dates that span weeks keep their time to about
  /// three minutes.
  std::span<const double> values = {};
  std::span<const std::string> categories = {};
};

/// Rows of features, with or without targets. Immutable, and cheap to copy. To read data for an existing
/// model, use `Model::read`.
class Dataset {
 public:
  /// Reads CSV and its kin, libsvm, IDX or `.npy`, plain or gzip, or a folder of pictures with a subfolder
  /// for each class. The path "-" is standard input.
  static Dataset load(const std::filesystem::path& path, const LoadOptions& options = {});

  /// Copies the columns, and treats them as it would a file's. A target of numbers is left to `Task`, and
  /// any other is a class.
  static Dataset load(std::span<const Column> columns, const LoadOptions& options = {});

  explicit Dataset(const Arrays& arrays);

  [[nodiscard]] std::size_t rows() const;
  [[nodiscard]] std::size_t features() const;

  /// What a user should be told about the reading: each line or column left out, and each guess.
  [[nodiscard]] const std::vector<std::string>& notes() const;

  /// What was read, as a JSON object.
  [[nodiscard]] std::string describe() const;

 private:
  friend struct Internals;
  explicit Dataset(std::shared_ptr<const Table> table);
  std::shared_ptr<const Table> table_;
};

}  // namespace sprintnn
