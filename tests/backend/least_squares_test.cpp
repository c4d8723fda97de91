// The reference's tangents against finite differences, and the other back ends against the reference.
#include <gmock/gmock.h>

#include <cmath>
#include <numeric>

#include "support/backends.hpp"
#include "support/fits.hpp"
#include "train/levenberg_marquardt.hpp"

namespace sprintnn::test {
namespace {

const ChosenDevice kOracle{.kind = ChosenDevice::Kind::reference};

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

Doubles values_of(const SmallFit& small, const ResidualRule& rule, const Doubles& rows) {
  const auto fit = make_least_squares(small.spec(), kOracle);
  const ResidualRows set{&rule, rows};
  fit->bind({&set, 1});
  return fit->residuals(fit->first_point());
}

class Tangents : public testing::TestWithParam<std::string> {};

TEST_P(Tangents, TheValuesAreTheEngines) {
  constexpr Index kRows = 37;
  SmallFit small(GetParam());
  const ResidualRule& rule = small.rule_of(std::array{small.symbols.output(0), small.symbols.output(1)});
  const Doubles rows = random_doubles(3 * kRows, 1);
  std::vector<float> features;
  for (Index row = 0; row < kRows; ++row) std::copy_n(&rows[3 * row], 2, std::back_inserter(features));
  const FitSpec spec = small.spec();
  const auto floats = [](const Doubles& values) { return std::vector<float>(values.begin(), values.end()); };
  const auto engine =
      make_engine({small.network, {floats(spec.scaling.shift), floats(spec.scaling.scale)}}, kOracle);
  engine->write(State::weights, floats(spec.parameters));
  engine->bind({kRows, features});
  engine->predict({.count = kRows});
  expect_close(values_of(small, rule, rows), {engine->outputs().begin(), engine->outputs().end()}, 1e-5);
}

TEST_P(Tangents, EachDerivativeMatchesFiniteDifferencesOfTheOneBelow) {
  SmallFit small(GetParam());
  const Doubles rows = random_doubles(45, 2);
  for (const Derivative& by :
       std::vector<Derivative>{{0}, {1}, {0, 0}, {0, 1}, {1, 1}, {0, 0, 1}, {0, 0, 1, 1}}) {
    SCOPED_TRACE(testing::PrintToString(by));
    const ResidualRule& below =
        small.rule_of(std::array{small.symbols.output(0, {by.begin() + 1, by.end()})});
    const Doubles measured = central_difference([&](double offset) {
      Doubles moved = rows;
      for (std::size_t i = by.front(); i < moved.size(); i += 3) moved[i] += offset;
      return values_of(small, below, moved);
    });
    expect_close(values_of(small, small.rule_of(std::array{small.symbols.output(0, by)}), rows), measured,
                 1e-6);
  }
}

TEST_P(Tangents, TheJacobianMatchesFiniteDifferences) {
  SmallFit small(GetParam());
  const ResidualRule& rule = small.mixed_rule();
  const std::array sets{ResidualRows{&rule, random_doubles(21, 3), {2, 0.5}},
                        ResidualRows{&rule, random_doubles(3, 4)}};
  const auto fit = make_least_squares(small.spec(), kOracle);
  fit->bind(sets);
  const Doubles point = SmallFit::point_of(*fit);
  const Doubles weights = random_doubles(16, 5);
  Doubles products;
  double trace = 0;
  for (std::size_t parameter = 0; parameter < point.size(); ++parameter) {
    const Doubles column = central_difference([&](double offset) {
      Doubles moved = point;
      moved[parameter] += offset;
      return fit->residuals(moved);
    });
    products.push_back(std::inner_product(column.begin(), column.end(), weights.begin(), 0.0));
    trace += sum_of_squares(column);
  }
  expect_close(fit->transposed_times(point, weights, nullptr), products, 1e-6);
  expect_close({fit->make_gram(point, false), fit->make_gram(point, true)}, {trace, trace}, 1e-6);
}

TEST_P(Tangents, ADirectionAndTheGradientByTheInputsMatchFiniteDifferences) {
  SmallFit small(GetParam());
  const ResidualRule& plain = small.rule_of(std::array{small.symbols.output(0), small.symbols.output(1)});
  const ResidualRule& along = small.rules.emplace_back(directional_rule(small.network));
  const Doubles row{0.3, 0.1, -0.7, 0.4};
  expect_close(values_of(small, along, row), central_difference([&](double offset) {
                 return values_of(small, plain, {row[0] + offset * row[2], row[1] + offset * row[3], 0});
               }),
               1e-6);
  Doubles measured;
  for (int input = 0; input < 2; ++input) {
    measured.push_back(central_difference([&](double offset) {
                         Doubles moved = row;
                         moved[input] += offset;
                         return values_of(small, along, moved);
                       }).back());
  }
  const auto fit = make_least_squares(small.spec(), kOracle);
  const ResidualRows set{&along, row};
  fit->bind({&set, 1});
  Doubles by_inputs;
  EXPECT_FALSE(fit->transposed_times(fit->first_point(), Doubles{0, 1}, &by_inputs).empty());
  expect_close(by_inputs, measured, 1e-6);
}

INSTANTIATE_TEST_SUITE_P(, Tangents, testing::ValuesIn(kSmoothNetworks));

TEST(TangentPass, RefusesAKinkOnlyUnderASecondDerivative) {
  for (const auto& [layers, message] : {std::pair{"dense:3,relu", "relu has no continuous second derivative"},
                                        {"dense:3,max(z,0)", "max(z,0) has no continuous second derivative"},
                                        {"hashgrid:log2=4", "blend=smoothstep"}}) {
    const Network network = build_network(layers, Network(2), 1);
    EXPECT_EQ(TangentGraph(network, {{1}}).streams.size(), 2);
    EXPECT_THAT([&] { TangentGraph(network, {{0, 1}}); },
                testing::ThrowsMessage<OptionError>(testing::HasSubstr(message)));
  }
}

struct FitCase {
  std::string device;
  std::string layers;
  Index rows;
};

std::vector<FitCase> fit_cases() {
  std::vector<FitCase> all;
  for (const char* device : {"cpu", "cuda"}) {
    for (const std::string& layers : kSmoothNetworks) all.push_back({device, layers, 35});
    // Several blocks of the Gram matrix, and several pieces of the Jacobian on the CPU.
    all.push_back({device, "dense:17,tanh,dense:13,tanh", 530});
  }
  // The first has the largest blocks of sums. The second keeps its parameters off the chip, and the third its
  // tile too.
  for (const char* layers :
       {"dense:64,tanh,dense:64,tanh", "dense:230,tanh,dense:250,tanh", "dense:2100,tanh"})
    all.push_back({"cuda", layers, 19});
  // More tiles than blocks.
  all.push_back({"cuda", "dense:3,tanh", 9000});
  return all;
}

class Fits : public testing::TestWithParam<FitCase> {
 protected:
  void SetUp() override {
    if (GetParam().device == "cuda") require_gpu();
  }

  static std::unique_ptr<LeastSquares> make(const FitSpec& spec) {
    return make_least_squares(spec, choose_device({.device = GetParam().device, .threads = 3}, {}));
  }
};

TEST_P(Fits, MatchTheReferenceAndRepeat) {
  SmallFit small(GetParam().layers);
  const ResidualRule& mixed = small.mixed_rule();
  const ResidualRule& along = small.rules.emplace_back(directional_rule(small.network));
  FitSpec spec = small.spec();
  spec.descending_rules = 2;
  const std::array sets{ResidualRows{&mixed, random_doubles(3 * GetParam().rows, 3), {2, 0.5}},
                        ResidualRows{&along, random_doubles(20, 4)}};
  const auto results_of = [&](LeastSquares& fit) {
    const Doubles point = SmallFit::point_of(fit);
    fit.bind(sets);
    std::vector results{fit.residuals(point), fit.transposed_times(point, {}, nullptr)};
    const std::size_t residuals = results.front().size();
    results.push_back(fit.transposed_times(point, random_doubles(residuals, 5), nullptr));
    for (const bool of_rows : {false, true}) {
      const std::size_t size = of_rows ? residuals : point.size();
      if (size > 400) continue;
      const double trace = fit.make_gram(point, of_rows);
      // A failure must leave the matrix as it was.
      EXPECT_FALSE(fit.factor(Doubles(size, -trace)));
      EXPECT_TRUE(fit.factor(Doubles(size, 1e-4 * trace)));
      fit.solve(results.emplace_back(random_doubles(size, 6)));
    }
    fit.bind({&sets[1], 1});
    Doubles by_inputs;
    results.push_back(fit.transposed_times(point, {}, &by_inputs));
    results.push_back(by_inputs);
    AdamState state{point};
    fit.bind(sets);
    fit.descend(state, std::array<Index, 2>{GetParam().rows / 2, 5}, std::array{1e-5, 2e-5, 1e-5});
    EXPECT_NE(state.point, point);
    results.insert(results.end(), {state.point, state.first, state.second});
    return results;
  };
  const auto fit = make(spec);
  const std::vector<Doubles> found = results_of(*fit);
  const std::vector<Doubles> expected = results_of(*make_least_squares(spec, kOracle));
  for (std::size_t i = 0; i < found.size(); ++i) {
    SCOPED_TRACE(i);
    // A GPU takes Adam's steps in float32.
    expect_close(found[i], expected[i], i + 3 >= found.size() && GetParam().device == "cuda" ? 1e-4 : 1e-10);
  }
  EXPECT_EQ(results_of(*fit), found);
}

INSTANTIATE_TEST_SUITE_P(, Fits, testing::ValuesIn(fit_cases()),
                         [](const testing::TestParamInfo<FitCase>& given) {
                           return fmt::format("{}_{}", given.index, given.param.device);
                         });

using OnGpuFits = GpuTest;

TEST_F(OnGpuFits, ALargeGramMatrixFromSeveralPiecesSolvesAsTheCpus) {
  SmallFit small("dense:70,tanh,dense:62,tanh");
  const std::array sets{
      ResidualRows{&small.rule_of(std::array{small.symbols.output(0)}), random_doubles(15000, 3)}};
  const auto solution_on = [&](const char* device) {
    const auto fit = make_least_squares(small.spec(), choose_device({.device = device}, {}));
    Doubles vector = fit->first_point();
    fit->bind(sets);
    EXPECT_TRUE(fit->factor(Doubles(vector.size(), 1e-6 * fit->make_gram(vector, false))));
    fit->solve(vector);
    return vector;
  };
  expect_close(solution_on("cuda"), solution_on("cpu"), 1e-8);
}

TEST(LevenbergMarquardtSteps, AreTheSameByRowsByColumnsAndOnAnyThreads) {
  const auto after_three = [](int threads, bool by_columns) {
    SmallFit small("dense:9,tanh,dense:5,tanh");
    const std::array sets{ResidualRows{&small.mixed_rule(), random_doubles(120, 8)}};
    const auto fit = make_least_squares(small.spec(), {.threads = threads});
    const Doubles start = SmallFit::point_of(*fit);
    EXPECT_GT(start.size(), 80);
    // A penalty needs the matrix of the columns, even if it is 0.
    LevenbergMarquardt minimizer(*fit, start, Doubles(by_columns ? start.size() : 0));
    for (int i = 0; i < 3; ++i) EXPECT_TRUE(minimizer.iterate(sets));
    EXPECT_LT(sum_of_squares(minimizer.residuals()), 0.5 * sum_of_squares(fit->residuals(start)));
    return minimizer.point();
  };
  const Doubles by_rows = after_three(1, false);
  EXPECT_EQ(after_three(3, false), by_rows);
  expect_close(after_three(2, true), by_rows, 1e-8);
}

}  // namespace
}  // namespace sprintnn::test
