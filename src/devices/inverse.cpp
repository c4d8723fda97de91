// A matrix is singular to working precision if its condition number, forgiven bad units, reaches 1 / epsilon.
// Near that limit the figure depends on a device's rounding, so one arbiter settles every doubtful case for
// all devices: the CPU, in float64.
#include <algorithm>
#include <limits>
#include <vector>

#include "backend/cpu/matrix_ops.hpp"
#include "backend/cuda/matrix/matrix_ops.hpp"
#include "core/fail.hpp"
#include "core/finite.hpp"
#include "devices/matrix_devices.hpp"
#include "matrix/ieee_mode.hpp"
#include "matrix/operands.hpp"
#include "matrix/views.hpp"

namespace sprintnn {
namespace {

/// Both are shares of the limit.
constexpr double kDoubtful = 1.0 / 8;
constexpr double kIllConditioned = 1e-2;

template <class T>
constexpr double kConditionLimit = 1.0 / std::numeric_limits<T>::epsilon();

/// Balancing counts only where it helps greatly. A slight gain may come from magnifying a row that is mostly
/// rounding error.
double decisive_condition(const Conditioning& conditioning) {
  constexpr double kLeastGain = 16;
  return std::min(conditioning.plain, kLeastGain * conditioning.balanced);
}

template <class T>
std::string matrix_name(const MatrixView<T>& matrices, Index index) {
  return matrices.batch == 1 ? "the matrix" : fmt::format("matrix {} of {}", index + 1, matrices.batch);
}

/// Replaces a doubtful inverse and its conditioning by the arbiter's, or throws.
template <class T>
void arbitrate(const MatrixView<T>& matrices, Index index, std::span<T> inverse, Conditioning& conditioning,
               const ChosenDevice& device) {
  const Index size = matrices.rows;
  std::vector<double> matrix(inverse.size());
  copy_matrix(matrix_at(matrices, index), matrix.data());
  if (const auto bad = std::ranges::find_if(matrix, [](double value) { return !std::isfinite(value); });
      bad != matrix.end()) {
    fail<DataError>("{} has {} in row {}, column {}; every entry must be a finite number",
                    matrix_name(matrices, index), std::isnan(*bad) ? "NaN" : "an infinity",
                    (bad - matrix.begin()) / size + 1, (bad - matrix.begin()) % size + 1);
  }
  if (sizeof(T) < sizeof(double) || device.kind != ChosenDevice::Kind::cpu) {
    std::vector<double> precise(matrix.size());
    cpu::invert_matrices<double>({matrix.data(), size, size}, precise.data(), &conditioning, device.threads);
    copy_matrix<double>({precise.data(), size, size}, inverse.data());
  }
  const double condition = decisive_condition(conditioning);
  if (!(condition < kConditionLimit<T>)) {
    fail<SingularMatrixError>(
        "{} is singular to working precision (condition number {}; {} allows {:.1e}); {}",
        matrix_name(matrices, index),
        std::isinf(condition) ? "infinite" : fmt::format("{:.1e}", conditioning.plain), kTypeName<T>,
        kConditionLimit<T>,
        condition < kConditionLimit<double> ? "try float64"
                                            : "look for rows or columns that depend on others");
  }
  if (!all_finite(inverse))
    fail<DataError>("the inverse of {} is too large for {}; scale it up", matrix_name(matrices, index),
                    kTypeName<T>);
}

template <class T>
double largest_residual(const MatrixView<T>& matrices, std::span<const T> inverses,
                        const ChosenDevice& device) {
  constexpr Index kValuesAtOnce = Index{1} << 16U;
  const Index size = matrices.rows;
  const Index area = size * size;
  const Index most = std::clamp<Index>(kValuesAtOnce / area, 1, matrices.batch);
  std::vector<double> left(most * area);
  std::vector<double> right(most * area);
  std::vector<double> product(most * area);
  double largest = 0;
  for (Index first = 0; first < matrices.batch; first += most) {
    const Index count = std::min<Index>(most, matrices.batch - first);
    for (Index i = 0; i < count; ++i) copy_matrix(matrix_at(matrices, first + i), &left[i * area]);
    std::copy_n(&inverses[first * area], count * area, right.begin());
    const MatrixView<double> given{left.data(), size, size, count};
    const MatrixView<double> inverted{right.data(), size, size, count};
    // Only a large matrix repays another trip to the GPU, and one product never repays loading cuBLAS.
    if (device.kind == ChosenDevice::Kind::cuda && area > kValuesAtOnce) {
      cuda::matrix::multiply_matrices(given, inverted, product.data(),
                                      {device.ordinal, device.threads, cuda::matrix::Multiplier::own});
    } else {
      cpu::multiply_matrices(given, inverted, product.data(), device.threads);
    }
    for (Index row = 0; row < count * size; ++row) product[row * size + row % size] -= 1;
    for (Index i = 0; i < count * area; ++i) largest = worse_of(largest, std::abs(product[i]));
  }
  return largest;
}

template <class T>
InverseReport checked_inverse(const MatrixView<T>& matrices, std::span<T> result,
                              const InverseOptions& options) {
  const ScopedIeeeMode mode;
  check_operand(matrices, result);
  if (matrices.rows != matrices.columns)
    fail<DataError>("cannot invert {}: only a square matrix has an inverse", shape_of(matrices));
  check_result_size(result.size(), matrices.batch, matrices.rows, matrices.columns);
  const ChosenDevice device =
      choose_matrix_device(options.execution, inverse_job(matrices, options.residual));
  InverseReport report;
  if (options.residual) report.residual = 0;
  if (result.empty()) return report;

  std::vector<Conditioning> conditioning(matrices.batch);
  invert_on(device, matrices, result.data(), conditioning.data());
  const Index area = matrices.rows * matrices.rows;
  for (Index index = 0; index < matrices.batch; ++index) {
    Conditioning& own = conditioning[index];
    // An entry that is not finite, in the matrix or its inverse, leaves the plain figure infinite.
    if (std::isinf(own.plain) || decisive_condition(own) >= kDoubtful * kConditionLimit<T>)
      arbitrate(matrices, index, result.subspan(index * area, area), own, device);
    report.condition = worse_of(report.condition, own.plain);
  }
  report.ill_conditioned = report.condition >= kIllConditioned * kConditionLimit<T>;
  if (options.residual) report.residual = largest_residual<T>(matrices, result, device);
  return report;
}

}  // namespace

InverseReport inverse(const MatrixView<float>& matrix, std::span<float> result,
                      const InverseOptions& options) {
  return checked_inverse(matrix, result, options);
}

InverseReport inverse(const MatrixView<double>& matrix, std::span<double> result,
                      const InverseOptions& options) {
  return checked_inverse(matrix, result, options);
}

}  // namespace sprintnn
