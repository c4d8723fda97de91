#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace sprintnn {

struct Table;

struct LoadOptions {
  /// The columns to predict: each a name, a number from 1, "first" or "last". Empty means the last column
  /// of a table, unless `labels` is given.
  std::vector<std::string> target = {};
  /// A file that holds the targets, one row for each row of the data.
  std::filesystem::path labels = {};
  /// A column of per-row weights for the loss.
  std::string weight = {};
};

/// Rows in the caller's memory, row after row. Give `labels`, `targets` or neither.
struct Arrays {
  std::span<const float> features = {};
  std::size_t columns = 0;
  std::span<const std::string> labels = {};  ///< One class a row.
  std::span<const float> targets = {};       ///< One or more numbers a row.
  std::span<const float> weights = {};       ///< One weight a row, or empty.
};

/// Rows of features, with or without targets. Immutable, and cheap to copy.
class Dataset {
 public:
  /// Reads CSV, IDX or `.npy`, plain or gzip. To read data for an existing model, use `Model::read`.
  static Dataset load(const std::filesystem::path& path, const LoadOptions& options = {});

  /// Copies the arrays.
  explicit Dataset(const Arrays& arrays);

  [[nodiscard]] std::size_t rows() const;
  [[nodiscard]] std::size_t features() const;

  /// What was read, as a JSON object.
  [[nodiscard]] std::string describe() const;

 private:
  friend struct Internals;
  explicit Dataset(std::shared_ptr<const Table> table);
  std::shared_ptr<const Table> table_;
};

}  // namespace sprintnn
