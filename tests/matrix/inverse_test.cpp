#include "backend/cpu/matrix_ops.hpp"
#include "matrix/matrix_cases.hpp"
#include "plan/checker.hpp"
#include "support/property.hpp"

namespace sprintnn::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

TEST_P(MatrixBackend, InvertsKnownMatrices) {
  const std::vector<double> swap{0, 1, 1, 0};
  EXPECT_EQ(inverse_of<double>({swap.data(), 2, 2}, execution()), swap);
  const std::vector<double> values{1, 2, 3, 4};
  InverseReport report;
  EXPECT_LT(largest_error(inverse_of<double>({values.data(), 2, 2}, execution(), &report),
                          std::vector<double>{-2, 1, 1.5, -0.5}),
            1e-15);
  EXPECT_NEAR(report.condition, 21, 1e-12);
  EXPECT_LT(*report.residual, 1e-14);
  EXPECT_FALSE(report.ill_conditioned);
  EXPECT_TRUE(inverse_of<double>({nullptr, 0, 0}, execution()).empty());

  const std::vector<float> fours(131072, 4);
  EXPECT_EQ(inverse_of<float>({fours.data(), 1, 1, 131072}, execution()), std::vector<float>(131072, 0.25));
}

/// Matrices of odd size are read transposed.
template <class T>
void expect_agreement(Index size, Index batch, const Execution& execution) {
  SCOPED_TRACE(testing::Message() << batch << " of size " << size << " in " << sizeof(T) << " bytes");
  const auto values = random_values<T>(batch * size * size, size);
  const std::vector<double> precise(values.begin(), values.end());
  const Index down = size % 2 == 0 ? size : 1;
  InverseReport expected;
  InverseReport actual;
  const auto exact = inverse_of<double>({precise.data(), size, size, batch, down, size / down},
                                        {.device = "reference"}, &expected);
  const auto result =
      inverse_of<T>({values.data(), size, size, batch, down, size / down}, execution, &actual);
  const double tolerance = 2 * expected.condition * kEpsilon<T>;
  EXPECT_LE(largest_error(result, exact), tolerance);
  EXPECT_NEAR(actual.condition / expected.condition, 1, tolerance + 4 * kEpsilon<T>);
  EXPECT_LE(*actual.residual, tolerance);
}

TEST_P(MatrixBackend, InvertsAcrossEveryBlockBoundary) {
  for (const auto& [size, batch] : {std::pair{1, 1},
                                    {2, 17},
                                    {3, 33},
                                    {8, 300},
                                    {11, 5},
                                    {12, 16},
                                    {13, 40},
                                    {32, 9},
                                    {48, 1},
                                    {49, 1},
                                    {97, 2},
                                    {290, 1},
                                    {289, 2}}) {
    expect_agreement<float>(size, batch, execution());
    expect_agreement<double>(size, batch, execution());
  }
}

TEST(Inverse, TakesPanelsOfSeveralBlocks) {
  constexpr Index kSize = 811;
  ASSERT_GT(cpu::inversion_shape(kSize).panel_rows, cpu::inversion_shape(kSize).block_rows);
  const auto values = random_values<double>(kSize * kSize);
  InverseReport report;
  inverse_of<double>({values.data(), kSize, kSize}, {.threads = 3}, &report);
  EXPECT_LT(*report.residual, 1e-10);
}

template <class T>
void expect_singular(const std::vector<double>& values, const Execution& execution) {
  const std::vector<T> matrix(values.begin(), values.end());
  const auto size = std::lround(std::sqrt(values.size()));
  EXPECT_THAT([&] { inverse_of<T>({matrix.data(), size, size}, execution); },
              ThrowsMessage<SingularMatrixError>(HasSubstr("singular to working precision")))
      << "size " << size << ", " << sizeof(T) << " bytes";
}

TEST_P(MatrixBackend, CallsEveryDependentMatrixSingular) {
  std::vector<std::vector<double>> matrices{{.1, .2, .3, .4, .5, .6, .7, .8, .9},
                                            {0},
                                            {1, 0, 2, 0},
                                            std::vector<double>(400),
                                            std::vector<double>(10000, 1)};
  for (unsigned seed = 0; seed < 200; ++seed) {
    const Index size = 2 + seed % (seed < 150 ? 5 : 70);
    const auto factors = random_values<double>(2 * size * size, seed);
    matrices.push_back(
        product_of<double>({factors.data(), size, size - 1}, {&factors[size * size], size - 1, size}));
  }
  for (const std::vector<double>& matrix : matrices) {
    expect_singular<float>(matrix, execution());
    expect_singular<double>(matrix, execution());
  }
}

/// Whether each of a run of matrices that crosses the limit is singular.
template <class T>
std::vector<bool> verdicts_near_the_limit(Index size, const Execution& execution) {
  std::vector<bool> verdicts;
  for (int step = 0; step < 60; ++step) {
    auto values = random_values<T>(size * size, step);
    const auto distance = static_cast<T>(kEpsilon<T> * std::pow(1.2, step));
    for (Index i = 0; i < size; ++i) values[i] = values[size + i] + distance * values[i];
    try {
      inverse_of<T>({values.data(), size, size}, execution);
      verdicts.push_back(false);
    } catch (const SingularMatrixError&) {
      verdicts.push_back(true);
    }
  }
  return verdicts;
}

TEST_P(MatrixBackend, GivesTheSameVerdictAsEveryOther) {
  for (const Index size : {3, 30, 33}) {
    for (const auto verdicts : {verdicts_near_the_limit<float>, verdicts_near_the_limit<double>}) {
      const std::vector<bool> on_cpu = verdicts(size, {.device = "cpu"});
      EXPECT_EQ(verdicts(size, execution()), on_cpu);
      EXPECT_TRUE(on_cpu.front() && !on_cpu.back());
    }
  }
}

TEST_P(MatrixBackend, TakesBadUnitsForAWarningAndNotForSingularity) {
  const std::vector<float> diagonal{0x1p-60F, 0, 0, 4};
  InverseReport report;
  EXPECT_THAT(inverse_of<float>({diagonal.data(), 2, 2}, execution(), &report),
              ElementsAre(0x1p60F, 0, 0, 0.25));
  EXPECT_TRUE(report.ill_conditioned);
  const std::vector<float> huge{0x1p127F, 0x1p127F, 0x1p127F, -0x1p127F};
  EXPECT_THAT(inverse_of<float>({huge.data(), 2, 2}, execution()),
              ElementsAre(0x1p-128F, 0x1p-128F, 0x1p-128F, -0x1p-128F));
  const float tiny = 1e-40F;
  EXPECT_THAT([&] { inverse_of<float>({&tiny, 1, 1}, execution()); },
              ThrowsMessage<DataError>(HasSubstr("too large for float32")));
}

/// Doubling from row to row overflows the last pivot, though every sum of the entries is finite.
TEST_P(MatrixBackend, SurvivesAPivotThatOverflows) {
  for (const Index size : {10, 14}) {
    std::vector<float> values(size * size);
    for (Index row = 0; row < size; ++row) {
      values[row * size + row] = values[(size - 1) * size + row] = 0x1p122F;
      for (Index column = row + 1; column < size; ++column) values[row * size + column] = -0x1p122F;
    }
    InverseReport report;
    inverse_of<float>({values.data(), size, size}, execution(), &report);
    EXPECT_LT(*report.residual, 1e-3);
  }
}

TEST_P(MatrixBackend, NamesTheEntryThatIsNotFinite) {
  for (const Index size : {3, 60}) {
    for (const float bad : {NAN, INFINITY}) {
      auto values = random_values<float>(3 * size * size);
      values[size * size + 2 * size] = bad;
      EXPECT_THAT(
          [&] { inverse_of<float>({values.data(), size, size, 3}, execution()); },
          ThrowsMessage<DataError>(testing::ContainsRegex("matrix 2 of 3 has .* in row 3, column 1")));
      EXPECT_THAT([&] { inverse_of<float>({values.data(), size, 2}, execution()); },
                  ThrowsMessage<DataError>(HasSubstr("square")));
    }
  }
}

TEST(InversionPlan, HasNoRaceOrDeadlock) {
  expect_property(
      [] {
        const InversionShape shape{*rc::gen::inRange<Index>(1, 700), 48, 48 * *rc::gen::inRange<Index>(1, 5)};
        const Plan plan = cpu::plan_inversion(shape, *rc::gen::inRange(1, 9));
        check_plan(plan);
        RC_ASSERT(plan.tasks.size() == inversion_steps(shape).size());
      },
      40);
}

TEST(InversionPlan, HidesThePanelsBehindTheUpdates) {
  const InversionShape shape = cpu::inversion_shape(1400);
  EXPECT_GT(cpu::plan_inversion(shape, 1).microseconds / cpu::plan_inversion(shape, 4).microseconds, 3.6);
}

}  // namespace
}  // namespace sprintnn::test
