// Matrices in files: .npy, Matrix Market and CSV, plain or gzip.
#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "formats/array/binary_array.hpp"
#include "sprintnn/dataset.hpp"
#include "sprintnn/matrix.hpp"

namespace sprintnn {

template <class T>
struct MatrixArray {
  std::vector<Index> shape;  ///< Of a vector, a matrix or a batch.
  std::vector<T> values = {};
  bool column_major = false;

  /// A vector is one column.
  [[nodiscard]] MatrixView<T> view() const {
    const Index batch = shape.size() == 3 ? shape.front() : 1;
    const Index rows = shape[shape.size() == 3 ? 1 : 0];
    const Index columns = shape.size() == 1 ? 1 : shape.back();
    if (column_major) return {values.data(), rows, columns, batch, batch, batch * rows, 1};
    return {values.data(), rows, columns, batch};
  }
};

/// The file's first bytes tell its format.
class MatrixReader {
 public:
  explicit MatrixReader(const std::filesystem::path& path, TextOptions text = {});

  /// Whether it is a .npy file of float32 or float16.
  [[nodiscard]] bool holds_float32() const;

  /// As float or double, once. Throws unless every entry is finite in that type.
  template <class T>
  MatrixArray<T> read();

  /// What `read` skipped or guessed.
  [[nodiscard]] const std::vector<std::string>& notes() const { return notes_; }

 private:
  InputStream stream_;
  std::optional<ArrayHeader> npy_;
  TextOptions text_;
  std::vector<std::string> notes_;
};

/// Throws if the format that `path` names cannot hold this shape.
void check_matrix_format(const std::filesystem::path& path, const std::vector<Index>& shape);

/// As .npy or .mtx by the extension, and otherwise as CSV. Text has the fewest digits that read back exactly.
/// `array` is row-major.
template <class T>
void write_matrix(const std::filesystem::path& path, const MatrixArray<T>& array);

}  // namespace sprintnn
