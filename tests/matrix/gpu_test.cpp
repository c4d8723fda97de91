// What only the GPU's matrices need. The tests of `MatrixBackend` run on it too.
#include <bit>
#include <numeric>

#include "backend/cuda/matrix/matrix_ops.hpp"
#include "backend/cuda/matrix/vendor.hpp"
#include "backend/reference/matrix_ops.hpp"
#include "devices/matrix_devices.hpp"
#include "matrix/matrix_cases.hpp"
#include "plan/checker.hpp"
#include "support/compiling.hpp"
#include "support/property.hpp"

namespace sprintnn::test {
namespace {

namespace on_gpu = cuda::matrix;

TEST(MatrixKernels, CompileForHopper) {
  using enum on_gpu::Reading;
  expect_compiles_cleanly(
      on_gpu::ProductKernel<float>{on_gpu::tilings<float>().front(), along_depth, in_packs, true}.source(),
      kH100.target);
  expect_compiles_cleanly(on_gpu::panel_source<float>(on_gpu::choose_panel<float>(1400, 1, kH100)),
                          kH100.target);
}

TEST(CudaWithoutHopper, TheMatricesKernelsCompile) {
  using enum on_gpu::Reading;
  expect_compiles_cleanly(
      on_gpu::ProductKernel<double>{on_gpu::tilings<double>().back(), in_packs, across, false, true}.source(),
      kRtx3050.target);
  expect_compiles_cleanly(on_gpu::small_inverse_source<double>(11), kRtx3050.target);
  expect_compiles_cleanly(on_gpu::steps_source<float>(), kRtx3050.target);
  expect_compiles_cleanly(on_gpu::panel_source<float>(on_gpu::choose_panel<float>(300, 1, kRtx3050)),
                          kRtx3050.target);
}

TEST(MatrixKernels, APanelCoversItsRowsWithBlocksThatRunAtOnce) {
  expect_property(
      [] {
        const int size = *rc::gen::inRange(33, 1 << *rc::gen::inRange(6, 16));
        const Index batch = *rc::gen::element<Index>(1, 7, 5000);
        for (const cuda::GpuProperties& gpu : {kH100, kRtx3050}) {
          for (const auto choose : {on_gpu::choose_panel<float>, on_gpu::choose_panel<double>}) {
            const on_gpu::PanelShape shape = choose(size, batch, gpu);
            RC_ASSERT(shape.threads * shape.columns_each >= size);
            RC_ASSERT(shape.blocks() <= gpu.multiprocessors);
            RC_ASSERT(shape.panel_rows == size || (shape.panel_rows < size && shape.panel_rows % 4 == 0));
          }
        }
      },
      200);
}

TEST(InversionPlan, LetsAGpusPanelOverlapTheUpdatesBeforeIt) {
  using Kind = InversionStep::Kind;
  const InversionShape shape = on_gpu::inversion_shape(1100, {256, 5, 16, 256});
  const std::vector<InversionStep> steps = inversion_steps(shape);
  const Plan plan = on_gpu::plan_inversion(shape);
  check_plan(plan);
  int overlaps = 0;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    if (steps[i].kind != Kind::panel) continue;
    for (const Predecessor before : plan.groups[i].after) {
      const InversionStep& update = steps[before.index];
      if (before.lag > 0 || update.kind != Kind::update || update.panel.end() != steps[i].rows.first)
        continue;
      EXPECT_EQ(update.rows.first, steps[i].rows.first);
      EXPECT_EQ(update.rows.count, steps[i].rows.count);
      ++overlaps;
    }
  }
  EXPECT_EQ(overlaps, 4);
}

TEST(MatrixDevice, AutoWeighsTheGpusStartAndItsTransfers) {
  const auto square = [](Index size, Index batch = 1) {
    return MatrixView<float>{nullptr, size, size, batch};
  };
  EXPECT_FALSE(gpu_pays(product_job(square(1400), square(1400)), 1));
  EXPECT_TRUE(gpu_pays(product_job(square(4096), square(4096)), 2));
  EXPECT_FALSE(gpu_pays(product_job(square(4096), square(4096)), 16));
  EXPECT_TRUE(gpu_pays(inverse_job(square(8192), false), 16));
  EXPECT_FALSE(gpu_pays(product_job(square(4, 1 << 30), square(4, 1 << 30)), 16));
}

class OnGpuMatrices : public GpuTest {
 protected:
  /// In units of the rounding that its sums explain.
  template <class T>
  static double product_error(Index rows, Index depth, Index columns, bool by_columns, Index batch,
                              const on_gpu::Call& call) {
    const auto multiply = [&]<class Real>(const auto& run, Real /*type*/) {
      const auto a = random_values<T>(batch * rows * depth, 1);
      const auto b = random_values<T>(depth * columns, 2);
      const std::vector<Real> left(a.begin(), a.end());
      const std::vector<Real> right(b.begin(), b.end());
      std::vector<Real> product(batch * rows * columns, NAN);
      if (by_columns) {
        run(transposed<Real>({left.data(), depth, rows, batch}),
            transposed<Real>({right.data(), columns, depth}), product.data());
      } else {
        run(MatrixView<Real>{left.data(), rows, depth, batch}, MatrixView<Real>{right.data(), depth, columns},
            product.data());
      }
      return product;
    };
    const auto actual =
        multiply([&](auto... operands) { on_gpu::multiply_matrices(operands..., call); }, T());
    const auto exact = multiply([](auto... operands) { reference::multiply_matrices(operands...); }, 0.0);
    return largest_error(actual, exact) / (kEpsilon<T> * 2 * std::sqrt(depth));
  }

  template <class T>
  static void expect_right_products(const on_gpu::Call& call) {
    EXPECT_LE(product_error<T>(261, 83, 260, false, 1, call), 1);
    EXPECT_LE(product_error<T>(132, 5, 131, true, 2, call), 1);
    EXPECT_LE(product_error<T>(3, 64, 129, false, 3, call), 1);
  }

  /// Also checks both condition numbers, and that a second run gives the same bits.
  template <class T>
  static void expect_right_inverse(Index size, Index batch, const on_gpu::Call& call) {
    SCOPED_TRACE(testing::Message() << batch << " of size " << size << " in " << sizeof(T) << " bytes");
    auto values = random_values<T>(batch * size * size, size);
    for (Index i = 0; i < std::ssize(values); ++i)
      values[i] *= static_cast<T>((1 + i % size % 3) * (1 + i / size % 2));
    const std::vector<double> precise(values.begin(), values.end());
    std::vector<double> exact(values.size());
    std::vector<Conditioning> expected(batch);
    reference::invert_matrices<double>({precise.data(), size, size, batch}, exact.data(), expected.data());
    std::vector<T> first(values.size(), NAN);
    std::vector<T> second(values.size(), NAN);
    std::vector<Conditioning> actual(batch);
    for (std::vector<T>* result : {&first, &second})
      on_gpu::invert_matrices<T>({values.data(), size, size, batch}, result->data(), actual.data(), call);
    EXPECT_EQ(first, second);
    const double tolerance = kEpsilon<T> * std::ranges::max(expected, {}, &Conditioning::plain).plain;
    EXPECT_LE(largest_error(first, exact), tolerance);
    for (Index i = 0; i < batch; ++i) {
      EXPECT_NEAR(actual[i].plain / expected[i].plain, 1, tolerance);
      EXPECT_NEAR(actual[i].balanced / expected[i].balanced, 1, tolerance);
    }
  }
};

TEST_F(OnGpuMatrices, MultiplyInEveryTiling) {
  for (const on_gpu::Tiling& tiling : on_gpu::tilings<float>())
    expect_right_products<float>({.tiling = tiling});
  for (const on_gpu::Tiling& tiling : on_gpu::tilings<double>())
    expect_right_products<double>({.tiling = tiling});
}

TEST_F(OnGpuMatrices, MultiplyByCublas) {
  if (!on_gpu::has_cublas()) GTEST_SKIP() << "cuBLAS is not installed";
  expect_right_products<float>({.multiplier = on_gpu::Multiplier::cublas});
  expect_right_products<double>({.multiplier = on_gpu::Multiplier::cublas});
}

TEST_F(OnGpuMatrices, InvertInLanesAndInBlocks) {
  for (const auto& [size, batch] : {std::pair{3, 70}, {8, 5}, {32, 9}, {33, 3}, {40, 150}, {97, 2}})
    expect_right_inverse<float>(size, batch, {});
}

TEST_F(OnGpuMatrices, InvertInSeveralPanels) {
  expect_right_inverse<float>(131, 2, {.panel = on_gpu::PanelShape{64, 3, 8, 24}});
  expect_right_inverse<double>(70, 1, {.panel = on_gpu::PanelShape{32, 3, 1, 4}});
}

TEST_F(OnGpuMatrices, TakeALongBatchInParts) {
  expect_right_inverse<double>(40, 29, {.panel = on_gpu::PanelShape{64, 1, 4, 40}});
  // Too much for the GPU to take at once, from little of the host's memory.
  constexpr Index kDepth = 1 << 16;
  constexpr Index kBatch = 1100;
  std::vector<double> values(kDepth + kBatch);
  std::iota(values.begin(), values.end(), 0);
  const double one = 1;
  const auto sums = product_of<double>({values.data(), 1, kDepth, kBatch, 0, 1, 1},
                                       {&one, kDepth, 1, 1, 0, 0}, {.device = "cuda"});
  for (Index i = 0; i < kBatch; ++i)
    ASSERT_EQ(sums[i], static_cast<double>(kDepth * (2 * i + kDepth - 1)) / 2);
}

TEST_F(OnGpuMatrices, InvertOneTooLargeForTheRegisters) {
  constexpr Index kSize = 2501;
  const auto values = random_values<double>(kSize * kSize);
  InverseReport report;
  inverse_of<double>({values.data(), kSize, kSize}, {.device = "cuda"}, &report);
  EXPECT_LT(*report.residual, 1e-9);
}

/// The blocks take this NaN to mean that a message has yet to come.
TEST_F(OnGpuMatrices, NoEntryStallsAPanel) {
  std::vector<double> values(100 * 100, std::bit_cast<double>(~0ULL));
  EXPECT_THAT([&] { inverse_of<double>({values.data(), 100, 100}, {.device = "cuda"}); },
              testing::ThrowsMessage<DataError>(testing::HasSubstr("has NaN in row 1, column 1")));
}

TEST_F(OnGpuMatrices, ServeSeveralThreads) {
  const auto values = random_values<float>(97 * 97);
  const MatrixView<float> matrix{values.data(), 97, 97};
  const auto inverted = inverse_of(matrix, {.device = "cuda"});
  const auto product = product_of(matrix, matrix, {.device = "cuda"});
#pragma omp parallel num_threads(4)
  {
    EXPECT_EQ(inverse_of(matrix, {.device = "cuda"}), inverted);
    EXPECT_EQ(product_of(matrix, matrix, {.device = "cuda"}), product);
  }
}

}  // namespace
}  // namespace sprintnn::test
