#include <sys/mman.h>

#include <cfenv>
#include <memory>

#include "core/environment.hpp"
#include "matrix/matrix_cases.hpp"
#include "support/property.hpp"

namespace sprintnn::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

enum class Layout { by_rows, by_columns, reversed, spaced };

/// `values` has twice the room that the matrices need.
template <class T>
MatrixView<T> laid_out(const std::vector<T>& values, Layout layout, Index rows, Index columns, Index batch) {
  if (layout == Layout::by_columns) return {values.data(), rows, columns, batch, batch, batch * rows, 1};
  if (layout == Layout::reversed)
    return {&values.back(), rows, columns, batch, -columns, -1, -rows * columns};
  if (layout == Layout::spaced)
    return {values.data(), rows, columns, batch, 2 * columns, 2, 2 * rows * columns};
  return {values.data(), rows, columns, batch};
}

struct ProductShape {
  Index rows;
  Index depth;
  Index columns;
  Index left_batch = 1;
  Index right_batch = 1;
  Layout left = Layout::by_rows;
  Layout right = Layout::by_rows;
};

/// In units of the rounding that its sums explain. A guard value follows the product.
template <class T>
double product_error(const ProductShape& shape, const Execution& execution) {
  const auto a = random_values<T>(2 * shape.left_batch * shape.rows * shape.depth, 1);
  const auto b = random_values<T>(2 * shape.right_batch * shape.depth * shape.columns, 2);
  const auto multiply = [&]<class Real>(const std::vector<Real>& left, const std::vector<Real>& right,
                                        const Execution& where) {
    const Index size = std::max(shape.left_batch, shape.right_batch) * shape.rows * shape.columns;
    std::vector<Real> product(size, NAN);
    product.push_back(1);
    matmul(laid_out(left, shape.left, shape.rows, shape.depth, shape.left_batch),
           laid_out(right, shape.right, shape.depth, shape.columns, shape.right_batch),
           std::span(product).first(size), where);
    return product;
  };
  const auto expected = multiply(std::vector<double>(a.begin(), a.end()),
                                 std::vector<double>(b.begin(), b.end()), {.device = "reference"});
  return largest_error(multiply(a, b, execution), expected) / (kEpsilon<T> * 2 * std::sqrt(shape.depth));
}

TEST_P(MatrixBackend, MultipliesKnownMatricesExactly) {
  const std::vector<float> values{1, 2, 3, 4, 5, 6, 1024.5, 1e-40F};
  EXPECT_THAT(product_of<float>({&values[6], 1, 1}, {values.data(), 1, 1}, execution()), ElementsAre(1024.5));
  EXPECT_THAT(product_of<float>({&values[7], 1, 1}, {values.data(), 1, 1}, execution()), ElementsAre(1e-40F));
  EXPECT_THAT(product_of<float>({values.data(), 2, 3}, {values.data(), 3, 2}, execution()),
              ElementsAre(22, 28, 49, 64));
  EXPECT_THAT(product_of<float>({nullptr, 2, 0}, {nullptr, 0, 1}, execution()), ElementsAre(0, 0));
}

TEST_P(MatrixBackend, MultipliesAcrossEveryBlockBoundary) {
  using enum Layout;
  for (const ProductShape& shape : std::vector<ProductShape>{{12, 256, 32},
                                                             {13, 257, 33},
                                                             {1, 700, 1},
                                                             {1, 300, 530},
                                                             {530, 300, 1},
                                                             {100, 1, 300},
                                                             {150, 130, 110},
                                                             {29, 520, 270, 1, 1, by_columns, by_columns},
                                                             {40, 50, 60, 30, 1},
                                                             {3, 3, 3, 1, 5000},
                                                             {301, 77, 3, 2, 2},
                                                             {2, 301, 77, 1, 1, by_rows, by_columns},
                                                             {77, 301, 1, 1, 1, by_columns},
                                                             {1, 1, 1, 131072, 131072}}) {
    SCOPED_TRACE(testing::Message() << shape.rows << " x " << shape.depth << " x " << shape.columns);
    EXPECT_LE(product_error<float>(shape, execution()), 1);
    EXPECT_LE(product_error<double>(shape, execution()), 1);
  }
}

TEST_P(MatrixBackend, MultipliesAnyShapeInAnyLayout) {
  expect_property(
      [] {
        const auto extent = rc::gen::inRange<Index>(1, 60);
        const auto layout =
            rc::gen::element(Layout::by_rows, Layout::by_columns, Layout::reversed, Layout::spaced);
        const auto batch = rc::gen::element<Index>(1, 3);
        const ProductShape shape{*extent, *extent, *extent, *batch, *batch, *layout, *layout};
        RC_ASSERT(product_error<float>(shape, execution()) <= 1);
        RC_ASSERT(product_error<double>(shape, execution()) <= 1);
      },
      50);
}

/// Address space that costs memory only where it is touched.
auto untouched_floats(Index count) {
  void* const memory = ::mmap(nullptr, count * sizeof(float), PROT_READ | PROT_WRITE,
                              MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) throw std::bad_alloc();
  const auto release = [count](float* floats) { ::munmap(floats, count * sizeof(float)); };
  return std::unique_ptr<float, decltype(release)>(static_cast<float*>(memory), release);
}

TEST_P(MatrixBackend, ReachesOffsetsBeyond32Bits) {
  constexpr Index kSize = 20;
  constexpr Index kStride = Index{1} << 28U;
  const auto values = random_values<float>(kSize * kSize);
  const auto memory = untouched_floats(kSize * kStride);
  for (Index row = 0; row < kSize; ++row)
    std::copy_n(&values[row * kSize], kSize, memory.get() + row * kStride);
  const MatrixView<float> near{values.data(), kSize, kSize};
  const MatrixView<float> far{memory.get(), kSize, kSize, 1, kStride};
  EXPECT_EQ(product_of(far, far, execution()), product_of(near, near, execution()));
  EXPECT_EQ(inverse_of(far, execution()), inverse_of(near, execution()));
}

TEST(Matmul, WritesMoreThan2To31Values) {
  if (environment("SPRINTNN_TEST_LARGE") != "1") GTEST_SKIP() << "it needs 9 GB; set SPRINTNN_TEST_LARGE=1";
  constexpr Index kSize = 46341;
  const auto values = random_values<float>(kSize);
  const auto product = untouched_floats(kSize * kSize);
  matmul(MatrixView<float>{values.data(), kSize, 1}, {values.data(), 1, kSize},
         std::span(product.get(), kSize * kSize));
  for (Index i = 0; i < kSize; ++i) {
    ASSERT_EQ(product.get()[i * kSize + i], values[i] * values[i]);
    ASSERT_EQ(product.get()[(kSize - 1) * kSize + i], values.back() * values[i]);
  }
}

TEST(Matmul, GivesTheSameBitsOnAnyThreadsAndKeepsTheCallersMode) {
  const auto values = random_values<float>(300 * 300);
  const MatrixView<float> matrix{values.data(), 300, 300};
  const auto product = product_of(matrix, matrix, {.threads = 1});
  const auto inverted = inverse_of(matrix, {.threads = 1});
  for (const int threads : {2, 3, 7}) {
    std::fesetround(FE_UPWARD);
    std::feclearexcept(FE_ALL_EXCEPT);
    const auto own_product = product_of(matrix, matrix, {.threads = threads});
    const auto own_inverse = inverse_of(matrix, {.threads = threads});
    EXPECT_EQ(std::fetestexcept(FE_ALL_EXCEPT), 0);
    EXPECT_EQ(std::fegetround(), FE_UPWARD);
    std::fesetround(FE_TONEAREST);
    EXPECT_EQ(own_product, product);
    EXPECT_EQ(own_inverse, inverted);
  }
#pragma omp parallel num_threads(2)
  EXPECT_EQ(inverse_of(matrix, {.threads = 2}), inverted);
}

TEST(Matmul, RefusesWhatDoesNotFit) {
  std::vector<float> values(24, 1);
  std::vector<float> result(4);
  const MatrixView<float> square{values.data(), 2, 2};
  EXPECT_THAT([&] { product_of<float>({values.data(), 2, 3}, square); },
              ThrowsMessage<DataError>(HasSubstr("2 x 3 by 2 x 2")));
  EXPECT_THROW(product_of<float>({values.data(), 2, 2, 2}, {values.data(), 2, 2, 3}), DataError);
  EXPECT_THROW(matmul(square, square, std::span(result).first(3)), OptionError);
  EXPECT_THROW(matmul(square, square, std::span(values).subspan(3, 4)), OptionError);
  EXPECT_NO_THROW(matmul(square, square, std::span(values).subspan(4, 4)));
  EXPECT_THROW(matmul({nullptr, 2, 2}, square, result), OptionError);
  EXPECT_THROW(matmul({values.data(), -2, 2}, square, result), OptionError);
  EXPECT_THAT([&] { matmul(square, square, result, {.precision = Precision::bf16}); },
              ThrowsMessage<OptionError>(HasSubstr("never in bf16")));
}

INSTANTIATE_TEST_SUITE_P(Every, MatrixBackend, testing::ValuesIn(matrix_backends()),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace sprintnn::test
