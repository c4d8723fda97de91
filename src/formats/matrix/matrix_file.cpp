#include "formats/matrix/matrix_file.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/atomic_file.hpp"
#include "core/fail.hpp"
#include "formats/array/npy.hpp"
#include "formats/matrix/matrix_csv.hpp"
#include "formats/matrix/matrix_market.hpp"
#include "matrix/views.hpp"

namespace sprintnn {
namespace {

template <class T>
MatrixArray<T> read_npy_matrix(InputStream& stream, ArrayHeader header) {
  if (header.shape.empty() || header.shape.size() > 3 || std::ranges::count(header.shape, 0) > 0) {
    fail<DataError>("{}: its shape is ({}); save a vector, a matrix or a 3-D batch of matrices, with entries",
                    stream.name(), fmt::join(header.shape, ", "));
  }
  // The view's strides take care of the order.
  const bool column_major = std::exchange(header.column_major, false);
  return {header.shape, read_elements<T>(stream, header), column_major};
}

template <class T>
void check_finite(const std::string& name, const MatrixArray<T>& array) {
  if (std::ranges::all_of(array.values, [](T value) { return std::isfinite(value); })) return;
  const MatrixView<T> view = array.view();
  for (Index at = 0; at < std::ssize(array.values); ++at) {
    const Index index = at / view.columns / view.rows;
    const Index row = at / view.columns % view.rows;
    const T value = entry(matrix_at(view, index), row, at % view.columns);
    if (std::isfinite(value)) continue;
    fail<DataError>("{}, {}row {}, column {}: the entry is {}; give a finite number", name,
                    view.batch > 1 ? fmt::format("matrix {}, ", index + 1) : "", row + 1,
                    at % view.columns + 1,
                    std::isnan(value) ? "NaN" : fmt::format("infinite in float{}", 8 * sizeof(T)));
  }
}

/// `lines` is the matrix as the file lays it out.
template <class T>
void write_lines(AtomicFile& file, const MatrixView<T>& lines, char separator) {
  constexpr std::size_t kBytesAtOnce = 1U << 16U;
  std::string text;
  for (Index row = 0; row < lines.rows; ++row) {
    for (Index column = 0; column < lines.columns; ++column) {
      fmt::format_to(std::back_inserter(text), "{}{}", entry(lines, row, column),
                     column + 1 < lines.columns ? separator : '\n');
    }
    if (text.size() >= kBytesAtOnce) file.write(std::exchange(text, {}));
  }
  file.write(text);
}

}  // namespace

MatrixReader::MatrixReader(const std::filesystem::path& path, TextOptions text)
    : stream_(path), npy_(read_npy_header(stream_)), text_(std::move(text)) {}

bool MatrixReader::holds_float32() const {
  return npy_ && npy_->kind == ElementKind::floating && npy_->element_bytes <= 4;
}

template <class T>
MatrixArray<T> MatrixReader::read() {
  MatrixArray<T> array;
  if (npy_) {
    array = read_npy_matrix<T>(stream_, *npy_);
  } else {
    MatrixArray<double> text =
        is_matrix_market(stream_) ? read_matrix_market(stream_) : read_csv_matrix(stream_, text_, notes_);
    for (std::string& note : notes_) note += fmt::format(" ({})", stream_.name());
    if constexpr (std::is_same_v<T, double>) {
      array = std::move(text);
    } else {
      array = {text.shape, {text.values.begin(), text.values.end()}, text.column_major};
    }
  }
  check_finite(stream_.name(), array);
  return array;
}

void check_matrix_format(const std::filesystem::path& path, const std::vector<Index>& shape) {
  if (shape.size() == 3 && path.extension() != ".npy")
    fail<OptionError>("{}: only .npy can hold a batch of matrices; name a .npy file", path.string());
}

template <class T>
void write_matrix(const std::filesystem::path& path, const MatrixArray<T>& array) {
  check_matrix_format(path, array.shape);
  const MatrixView<T> view = array.view();
  AtomicFile file(path);
  if (path.extension() == ".npy") {
    file.write(npy_header(fmt::format("<f{}", sizeof(T)), array.shape));
    file.write({reinterpret_cast<const char*>(view.data), array.values.size() * sizeof(T)});
  } else if (path.extension() == ".mtx") {
    file.write(fmt::format("%%MatrixMarket matrix array real general\n{} {}\n", view.rows, view.columns));
    write_lines(file, transposed(view), '\n');
  } else {
    write_lines(file, view, ',');
  }
  file.commit();
}

template MatrixArray<float> MatrixReader::read();
template MatrixArray<double> MatrixReader::read();
template void write_matrix(const std::filesystem::path&, const MatrixArray<float>&);
template void write_matrix(const std::filesystem::path&, const MatrixArray<double>&);

}  // namespace sprintnn
