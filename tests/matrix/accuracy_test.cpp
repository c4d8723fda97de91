// The inverse's error beside that of LAPACK's getrf and getri, both against long double.
#include <fmt/format.h>

#include <filesystem>

#include "core/environment.hpp"
#include "formats/matrix/matrix_file.hpp"
#include "matrix/matrix_cases.hpp"
#include "tools/bench/openblas.hpp"

namespace sprintnn::test {
namespace {

/// Elimination with row exchanges on [A I], which shares nothing with the code under test.
template <class T>
std::vector<long double> precise_inverse(const std::vector<T>& matrix, Index size) {
  std::vector rows(size, std::vector<long double>(2 * size));
  for (Index row = 0; row < size; ++row) {
    std::copy_n(&matrix[row * size], size, rows[row].begin());
    rows[row][size + row] = 1;
  }
  for (Index pivot = 0; pivot < size; ++pivot) {
    rows[pivot].swap(*std::ranges::max_element(rows.begin() + pivot, rows.end(), {},
                                               [&](const auto& row) { return std::abs(row[pivot]); }));
    const long double* const source = rows[pivot].data();
    for (Index other = 0; other < size; ++other) {
      long double* const row = rows[other].data();
      const long double factor = other == pivot ? 0 : row[pivot] / source[pivot];
      for (Index column = pivot; column < 2 * size; ++column) row[column] -= factor * source[column];
    }
  }
  std::vector<long double> result;
  for (Index row = 0; row < size; ++row) {
    for (Index column = 0; column < size; ++column)
      result.push_back(rows[row][size + column] / rows[row][row]);
  }
  return result;
}

template <class T>
std::vector<T> lapack_inverse(const std::vector<T>& matrix, Index size) {
  std::vector<T> by_columns(matrix.size());
  copy_matrix<T>({matrix.data(), size, size, 1, 1, size}, by_columns.data());
  bench::openblas::invert(static_cast<int>(size), by_columns.data());
  std::vector<T> result(matrix.size());
  copy_matrix<T>({by_columns.data(), size, size, 1, 1, size}, result.data());
  return result;
}

template <class T>
std::vector<T> rotated(std::vector<T> matrix, Index size, Index turn) {
  std::ranges::rotate(matrix, matrix.begin() + turn % size * size);
  for (T* row = matrix.data(); row != matrix.data() + matrix.size(); row += size)
    std::rotate(row, row + turn % size, row + size);
  return matrix;
}

std::vector<double> hilbert(Index size) {
  std::vector<double> values;
  for (Index row = 0; row < size; ++row) {
    for (Index column = 0; column < size; ++column)
      values.push_back(1.0 / static_cast<double>(row + column + 1));
  }
  return values;
}

class InverseAccuracy : public PublicBackendTest {
 protected:
  void SetUp() override {
    try {
      bench::openblas::use_threads(1);
    } catch (const DeviceError& error) {
      GTEST_SKIP() << error.what();
    }
    PublicBackendTest::SetUp();
  }

  /// One rounding error is luck, and so is its ratio to another. Rotating the rows and columns gives the same
  /// problem with other roundings, so the errors of a few rotations are added up.
  template <class T>
  static void expect_near_lapack(const std::string& name, const std::vector<double>& values) {
    const std::vector<T> given(values.begin(), values.end());
    const Index size = std::lround(std::sqrt(values.size()));
    const auto exact = precise_inverse(given, size);
    double theirs = 0;
    double ours = 0;
    for (Index turn = 0; turn < 4; ++turn) {
      const auto matrix = rotated(given, size, turn);
      const auto expected = rotated(exact, size, turn);
      theirs += std::max(largest_error(lapack_inverse(matrix, size), expected), kEpsilon<T> / 2);
      ours += largest_error(inverse_of<T>({matrix.data(), size, size}, GetParam().execution()), expected);
    }
    const std::string label = fmt::format("{}_{}_float{}", name, size, 8 * sizeof(T));
    RecordProperty(label, std::to_string(ours / theirs));
    EXPECT_TRUE(std::isfinite(theirs)) << label;
    EXPECT_LE(ours / theirs, 10) << label;
  }

  static void expect_in_both_types(const std::string& name, const std::vector<double>& values) {
    expect_near_lapack<float>(name, values);
    expect_near_lapack<double>(name, values);
  }
};

TEST_P(InverseAccuracy, OnRandomMatrices) {
  for (const Index size : {5, 12, 40, 100, 200})
    expect_in_both_types("random", random_values<double>(size * size, size));
}

TEST_P(InverseAccuracy, OnBadlyScaledMatrices) {
  constexpr Index kSize = 60;
  for (const bool rows : {false, true}) {
    auto values = random_values<double>(kSize * kSize);
    for (Index i = 0; i < kSize * kSize; ++i) values[i] *= std::pow(1.3, rows ? i / kSize : i % kSize);
    expect_in_both_types(rows ? "scaled_rows" : "scaled_columns", values);
  }
}

TEST_P(InverseAccuracy, OnHilbertMatrices) {
  for (Index size = 2; size <= 5; ++size) expect_near_lapack<float>("hilbert", hilbert(size));
  for (Index size = 2; size <= 11; ++size) expect_near_lapack<double>("hilbert", hilbert(size));
}

/// Its singular values fall geometrically, which shows up a blocked method that trusts a block's inverse.
TEST_P(InverseAccuracy, OnGradedSingularValues) {
  constexpr Index kSize = 150;
  auto left = random_values<double>(kSize * kSize, 1);
  const auto right = random_values<double>(kSize * kSize, 2);
  for (Index i = 0; i < kSize * kSize; ++i) left[i] *= std::pow(0.87, i % kSize);
  expect_near_lapack<double>("graded",
                             product_of<double>({left.data(), kSize, kSize}, {right.data(), kSize, kSize}));
}

TEST_P(InverseAccuracy, OnPublishedMatrices) {
  const std::filesystem::path folder = environment("SPRINTNN_TEST_DATA");
  if (folder.empty()) GTEST_SKIP() << "SPRINTNN_TEST_DATA is not set";
  for (const std::string name : {"west0067", "LFAT5"})
    expect_in_both_types(name, MatrixReader(folder / "matrices" / (name + ".mtx")).read<double>().values);
}

INSTANTIATE_TEST_SUITE_P(Every, InverseAccuracy,
                         testing::Values(Backend{"reference", "reference"}, Backend{"cpu", "cpu"},
                                         Backend{"cuda_matrices", "cuda"}),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace sprintnn::test
