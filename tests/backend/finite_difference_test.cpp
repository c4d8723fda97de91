#include "backend/reference/reference_engine.hpp"
#include "support/cases.hpp"
#include "support/compare.hpp"

namespace sprintnn::test {
namespace {

class FiniteDifferences : public testing::TestWithParam<Case> {};

TEST_P(FiniteDifferences, MatchTheReferenceGradient) {
  Case c = GetParam();
  c.optimizer = Optimizer::sgd;
  c.rows = std::min(c.rows, 6);
  const Problem problem(c);
  reference::ReferenceEngine<double> engine(problem.spec);
  problem.load_into(engine);

  // With no rate and no momentum, a step only leaves the gradient in the first moments.
  StepValues still{};
  still.dropout_key = 9;
  const auto rows = static_cast<double>(std::min(c.rows, c.batch));
  const auto mean_loss = [&] { return engine.train({problem.rows, 0, {&still, 1}}) / rows; };
  mean_loss();
  const std::vector<double> gradient = engine.state(State::first_moments);

  constexpr double kNudge = 1e-6;
  for (int layer = 0; layer < problem.spec.network.depth(); ++layer) {
    const LayerShape shape = problem.spec.network.shape(layer);
    for (const Index i : {shape.weights, (shape.weights + shape.biases) / 2, shape.biases - 1,
                          shape.biases + shape.outputs - 1}) {
      double& weight = engine.state(State::weights)[i];
      weight += kNudge;
      const double above = mean_loss();
      weight -= 2 * kNudge;
      const double below = mean_loss();
      weight += kNudge;
      EXPECT_NEAR((above - below) / (2 * kNudge), gradient[i], 1e-8) << "parameter " << i;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, FiniteDifferences, testing::ValuesIn(cases()), testing::PrintToStringParamName());

}  // namespace
}  // namespace sprintnn::test
