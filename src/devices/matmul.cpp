#include <algorithm>

#include "devices/matrix_devices.hpp"
#include "matrix/ieee_mode.hpp"
#include "matrix/operands.hpp"
#include "matrix/views.hpp"

namespace sprintnn {
namespace {

template <class T>
void checked_matmul(const MatrixView<T>& left, const MatrixView<T>& right, std::span<T> product,
                    const Execution& execution) {
  const ScopedIeeeMode mode;
  check_operand(left, product);
  check_operand(right, product);
  check_factors(left, right);
  check_result_size(product.size(), product_batch(left, right), left.rows, right.columns);
  const ChosenDevice device = choose_matrix_device(execution, product_job(left, right));
  if (product.empty() || left.columns == 0) {
    std::ranges::fill(product, T{0});
  } else {
    multiply_on(device, left, right, product.data());
  }
}

}  // namespace

void matmul(const MatrixView<float>& left, const MatrixView<float>& right, std::span<float> product,
            const Execution& execution) {
  checked_matmul(left, right, product, execution);
}

void matmul(const MatrixView<double>& left, const MatrixView<double>& right, std::span<double> product,
            const Execution& execution) {
  checked_matmul(left, right, product, execution);
}

}  // namespace sprintnn
