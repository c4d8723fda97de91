// Multiplying and inverting matrices that lie in the caller's memory.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "sprintnn/device.hpp"
#include "sprintnn/error.hpp"

namespace sprintnn {

/// A matrix, or a batch of matrices of one shape. `MatrixView<float>{data, rows, columns}` is row-major.
/// Strides count elements, and may be zero or negative.
template <class T>
struct MatrixView {
  const T* data = nullptr;
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  std::int64_t batch = 1;
  std::int64_t row_stride = columns;
  std::int64_t column_stride = 1;
  std::int64_t batch_stride = rows * columns;
};

/// Writes left × right into `product`, row after row and matrix after matrix. A batch of one serves every
/// matrix of the other. NaN and infinity spread as IEEE 754 says. Throws `DataError` if the shapes do not
/// fit, and `OptionError` if `product` has another size or overlaps a factor.
void matmul(const MatrixView<float>& left, const MatrixView<float>& right, std::span<float> product,
            const Execution& execution = {});
void matmul(const MatrixView<double>& left, const MatrixView<double>& right, std::span<double> product,
            const Execution& execution = {});

/// A matrix is singular to working precision.
class SingularMatrixError : public DataError {
 public:
  using DataError::DataError;
};

struct InverseOptions {
  /// Measuring the residual costs a product in float64.
  bool residual = false;
  Execution execution = {};
};

/// For a batch, the worst of each figure.
struct InverseReport {
  /// In the 1-norm.
  double condition = 0;
  /// The condition number vouches for fewer than two digits of the result.
  bool ill_conditioned = false;
  /// The largest entry of |matrix × inverse − I|, if asked for.
  std::optional<double> residual = {};
};

/// Writes the inverses into `result`, laid out as `matmul` does. Throws `SingularMatrixError`, or `DataError`
/// if a matrix is not square or not finite; `result` then holds nothing of use.
InverseReport inverse(const MatrixView<float>& matrix, std::span<float> result,
                      const InverseOptions& options = {});
InverseReport inverse(const MatrixView<double>& matrix, std::span<double> result,
                      const InverseOptions& options = {});

}  // namespace sprintnn
