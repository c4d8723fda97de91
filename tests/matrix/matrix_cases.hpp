// What the tests of `matmul` and `inverse` share.
#pragma once

#include <gmock/gmock.h>

#include <cmath>
#include <limits>
#include <random>
#include <vector>

#include "matrix/conditioning.hpp"
#include "matrix/views.hpp"
#include "support/backends.hpp"

namespace sprintnn::test {

template <class T>
constexpr double kEpsilon = std::numeric_limits<T>::epsilon();

template <class T>
std::vector<T> random_values(Index count, unsigned seed = 1) {
  std::mt19937 generator(seed);
  std::uniform_real_distribution<double> uniform(-1, 1);
  std::vector<T> values(count);
  for (T& value : values) value = static_cast<T>(uniform(generator));
  return values;
}

/// As a share of the largest expected value; infinite for NaN.
template <class T, class Exact>
double largest_error(const std::vector<T>& actual, const std::vector<Exact>& expected) {
  double error = actual.size() == expected.size() ? 0 : HUGE_VAL;
  double largest = std::numeric_limits<double>::min();
  for (std::size_t i = 0; i < std::min(actual.size(), expected.size()); ++i) {
    error = worse_of(error, static_cast<double>(std::abs(actual[i] - expected[i])));
    largest = worse_of(largest, static_cast<double>(std::abs(expected[i])));
  }
  return error / largest;
}

template <class T>
std::vector<T> product_of(const MatrixView<T>& left, const MatrixView<T>& right,
                          const Execution& execution = {}) {
  std::vector<T> product(product_batch(left, right) * left.rows * right.columns, NAN);
  matmul(left, right, product, execution);
  return product;
}

template <class T>
std::vector<T> inverse_of(const MatrixView<T>& matrix, const Execution& execution = {},
                          InverseReport* report = nullptr) {
  std::vector<T> result(matrix.batch * matrix.rows * matrix.columns, NAN);
  const InverseReport own = inverse(matrix, result, {.residual = report != nullptr, .execution = execution});
  if (report != nullptr) *report = own;
  return result;
}

/// The reference, each instruction set of the processor, and the GPU.
inline std::vector<Backend> matrix_backends() {
  std::vector<Backend> backends = every_backend();
  std::erase_if(backends, [](const Backend& backend) {
    return backend.device != "reference" && backend.instruction_set == 0;
  });
  backends.push_back({"cuda_matrices", "cuda", Precision::fp32, 2});
  return backends;
}

class MatrixBackend : public PublicBackendTest {
 protected:
  static Execution execution() { return GetParam().execution(); }
};

}  // namespace sprintnn::test
