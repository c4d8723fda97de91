#include "backend/cpu/least_squares.hpp"

#include <gmock/gmock.h>

#include <cmath>
#include <numeric>

#include "devices/devices.hpp"
#include "net/network_spec.hpp"
#include "train/levenberg_marquardt.hpp"

namespace sprintnn::test {
namespace {

using Doubles = std::vector<double>;

Doubles random_doubles(std::size_t count, unsigned key) {
  Doubles values(count);
  for (unsigned i = 0; i < count; ++i) values[i] = random_symmetric(key, i);
  return values;
}

/// Two inputs and two outputs, and a row with one more column.
struct SmallFit {
  explicit SmallFit(const std::string& layers, int threads = 1)
      : network(build_network(layers, Network(2), 2)),
        fit(initial_parameters(network, 3), learned_parameters(network), {{0.25, -0.5}, {2, 0.5}}, threads) {}

  Doubles values_of(const expr::Expr& residual, const Doubles& rows) {
    const ResidualRule rule(network, 3, symbols, std::array{residual});
    return fit.residuals(std::array{ResidualRows{&rule, rows}}, fit.first_point());
  }

  /// Two residuals that use every kind of symbol.
  ResidualRule mixed_rule() {
    const expr::Expr unknown = symbols.variable({Symbol::Kind::unknown, 0});
    const std::array residuals{symbols.output(0, {1}) + symbols.output(1) * symbols.output(0, {0}) -
                                   unknown * symbols.output(0, {0, 0}),
                               sin(symbols.output(1, {0, 1})) - symbols.column(2) * unknown * unknown};
    return {network, 3, symbols, residuals};
  }

  [[nodiscard]] Doubles point_with_unknown() const {
    Doubles point = fit.first_point();
    point.push_back(0.3);
    return point;
  }

  Network network;
  cpu::LeastSquares fit;
  SymbolTable symbols;
};

void expect_close(const Doubles& actual, const Doubles& expected, double tolerance) {
  ASSERT_EQ(actual.size(), expected.size());
  Doubles errors(actual.size());
  std::ranges::transform(actual, expected, errors.begin(), std::minus());
  EXPECT_LT(std::sqrt(sum_of_squares(errors) / sum_of_squares(expected)), tolerance);
}

Doubles central_difference(const std::function<Doubles(double)>& at_offset) {
  constexpr double kStep = 1e-6;
  Doubles slopes = at_offset(kStep);
  const Doubles behind = at_offset(-kStep);
  for (std::size_t i = 0; i < slopes.size(); ++i) slopes[i] = (slopes[i] - behind[i]) / (2 * kStep);
  return slopes;
}

class Tangents : public testing::TestWithParam<const char*> {};

TEST_P(Tangents, TheValuesAreTheReferences) {
  constexpr Index kRows = 37;
  SmallFit small(GetParam());
  const Doubles rows = random_doubles(3 * kRows, 1);
  std::vector<float> features;
  for (Index row = 0; row < kRows; ++row) std::copy_n(&rows[3 * row], 2, std::back_inserter(features));
  const auto reference =
      make_engine({small.network, {{0.25F, -0.5F}, {2, 0.5F}}}, {.kind = ChosenDevice::Kind::reference});
  reference->write(State::weights, initial_parameters(small.network, 3));
  reference->bind({kRows, features});
  reference->predict({.count = kRows});
  Doubles expected;
  for (Index row = 0; row < kRows; ++row) expected.push_back(reference->outputs()[2 * row + 1]);
  expect_close(small.values_of(small.symbols.output(1), rows), expected, 1e-5);
}

TEST_P(Tangents, EachDerivativeMatchesFiniteDifferencesOfTheOneBelow) {
  SmallFit small(GetParam());
  const Doubles rows = random_doubles(111, 2);
  for (const Derivative& by :
       std::vector<Derivative>{{0}, {1}, {0, 0}, {0, 1}, {1, 1}, {0, 0, 1}, {0, 0, 1, 1}}) {
    SCOPED_TRACE(testing::PrintToString(by));
    const Doubles measured = central_difference([&](double offset) {
      Doubles moved = rows;
      for (std::size_t i = by.front(); i < moved.size(); i += 3) moved[i] += offset;
      return small.values_of(small.symbols.output(0, {by.begin() + 1, by.end()}), moved);
    });
    expect_close(small.values_of(small.symbols.output(0, by), rows), measured, 1e-6);
  }
}

TEST_P(Tangents, TheJacobianMatchesFiniteDifferences) {
  SmallFit small(GetParam());
  const ResidualRule rule = small.mixed_rule();
  const std::array sets{ResidualRows{&rule, random_doubles(105, 3), {2, 0.5}},
                        ResidualRows{&rule, random_doubles(3, 4)}};
  const Doubles point = small.point_with_unknown();
  const Doubles weights = random_doubles(72, 5);
  Doubles products;
  Doubles squares;
  for (std::size_t parameter = 0; parameter < point.size(); ++parameter) {
    const Doubles column = central_difference([&](double offset) {
      Doubles moved = point;
      moved[parameter] += offset;
      return small.fit.residuals(sets, moved);
    });
    products.push_back(std::inner_product(column.begin(), column.end(), weights.begin(), 0.0));
    squares.push_back(sum_of_squares(column));
  }
  expect_close(small.fit.transposed_times(sets, point, weights), products, 1e-6);
  cpu::GramMatrix gram(1);
  small.fit.gram_of_columns(sets, point, gram);
  expect_close(gram.diagonal(), squares, 1e-6);
}

INSTANTIATE_TEST_SUITE_P(
    , Tangents,
    testing::Values("dense:9,tanh,dense:3,silu", "dense:3,gelu,dense:3,mish,dense:2,softplus",
                    "dense:3,sine:omega=2,dense:3,sigmoid,dense:2,exp",
                    "fourier:2:sigma=0.5,dense:3,gelu-tanh",
                    "dense:4,scaled-tanh,residual(layernorm,dense:4,tanh),skip(dense:2,sine)"));

TEST(TangentPass, RefusesAKinkOnlyUnderASecondDerivative) {
  const Network network = build_network("dense:3,relu", Network(2), 1);
  EXPECT_EQ(TangentGraph(network, {{1}}).streams.size(), 2);
  EXPECT_THAT(
      [&] { TangentGraph(network, {{0, 1}}); },
      testing::ThrowsMessage<OptionError>(testing::HasSubstr("relu has no continuous second derivative")));
}

TEST(GramMatrices, SolveTheDampedNormalEquationsAtAnySize) {
  for (const Index size : {1, 63, 64, 129, 270}) {
    constexpr Index kRows = 40;
    const Doubles rows = random_doubles(kRows * size, 6);
    const Doubles solution = random_doubles(size, 7);
    const Doubles added(size, 0.5);
    Doubles right(size);
    for (Index row = 0; row < kRows; ++row) {
      const double value = std::inner_product(solution.begin(), solution.end(), &rows[row * size], 0.0);
      for (Index i = 0; i < size; ++i) right[i] += rows[row * size + i] * value;
    }
    for (Index i = 0; i < size; ++i) right[i] += added[i] * solution[i];
    cpu::GramMatrix gram(2);
    gram.reset(size);
    gram.add({rows.data(), 15, size});
    gram.add({&rows[15 * size], kRows - 15, size});
    // A failure must leave the sum as it was.
    EXPECT_FALSE(gram.factor(Doubles(size, -1e3)));
    ASSERT_TRUE(gram.factor(added));
    gram.solve(right);
    expect_close(right, solution, 1e-11);
  }
}

TEST(LevenbergMarquardtSteps, AreTheSameByRowsByColumnsAndOnAnyThreads) {
  const auto after_three = [](int threads, bool by_columns) {
    SmallFit small("dense:9,tanh,dense:5,tanh", threads);
    const ResidualRule rule = small.mixed_rule();
    const std::array sets{ResidualRows{&rule, random_doubles(120, 8)}};
    const Doubles start = small.point_with_unknown();
    EXPECT_GT(start.size(), 80);
    // A penalty needs the matrix of the columns, even if it is 0.
    LevenbergMarquardt minimizer(small.fit, start, Doubles(by_columns ? start.size() : 0));
    for (int i = 0; i < 3; ++i) EXPECT_TRUE(minimizer.iterate(sets));
    EXPECT_LT(sum_of_squares(minimizer.residuals()), 0.5 * sum_of_squares(small.fit.residuals(sets, start)));
    return minimizer.point();
  };
  const Doubles by_rows = after_three(1, false);
  EXPECT_EQ(after_three(3, false), by_rows);
  expect_close(after_three(2, true), by_rows, 1e-8);
}

}  // namespace
}  // namespace sprintnn::test
