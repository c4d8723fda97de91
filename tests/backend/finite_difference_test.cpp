#include <numeric>
#include <set>

#include "backend/reference/reference_engine.hpp"
#include "devices/devices.hpp"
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

  mean_loss_of(engine, problem);
  const std::vector<double> gradient = engine.state(State::first_moments);

  constexpr double kNudge = 1e-6;
  for (const auto& [name, shape, first, count, initialization, update] : problem.network.parameters()) {
    if (name.starts_with("constants.")) continue;
    const auto own = std::span(gradient).subspan(first, count);
    const Index steepest = first + (std::ranges::max_element(own) - own.begin());
    for (const Index i : std::set{steepest, first, first + count / 2, first + count - 1}) {
      double& weight = engine.state(State::weights)[i];
      weight += kNudge;
      const double above = mean_loss_of(engine, problem);
      weight -= 2 * kNudge;
      const double below = mean_loss_of(engine, problem);
      weight += kNudge;
      EXPECT_NEAR((above - below) / (2 * kNudge), gradient[i], 1e-8) << "parameter " << i;
    }
  }
}

TEST_P(FiniteDifferences, MatchTheGradientByTheInputs) {
  Case c = GetParam();
  c.embeddings = {};
  const Problem problem(c);
  const Index inputs = problem.network.inputs();
  const Index outputs = problem.network.outputs();
  constexpr Index kRows = 19;
  std::vector<float> features(kRows * inputs);
  std::vector<float> seeds(kRows * outputs);
  for (unsigned i = 0; i < features.size(); ++i) features[i] = random_symmetric(1, i);
  for (unsigned i = 0; i < seeds.size(); ++i) seeds[i] = random_symmetric(2, i);
  const auto predict = [&](Engine& engine, const RowOrder& rows) {
    engine.write(State::weights, problem.initial);
    engine.bind({.rows = kRows, .floats = features, .targets = seeds});
    return outputs_of(engine, rows);
  };
  EngineSpec spec{problem.network, InputMap::identity(problem.network.inputs())};
  reference::ReferenceEngine<double> forward(spec);
  spec.prediction = Prediction::input_gradient;
  reference::ReferenceEngine<double> backward(spec);
  const std::vector<float> gradient = predict(backward, {.count = kRows});
  EXPECT_LT(relative_error(predict(*make_engine(spec, {.threads = 2}), {.count = kRows}), gradient), 1e-4);

  // Outputs are handed over in float32, so the nudge is large, and would cross a kink.
  if (c.has_kinks()) return;
  constexpr float kNudge = 1.0F / 64;
  const auto seeded_sum = [&](float change) {
    features[inputs / 2] += change;
    const std::vector<float> values = predict(forward, {.count = 1});
    return std::inner_product(values.begin(), values.end(), seeds.begin(), 0.0);
  };
  const double above = seeded_sum(kNudge);
  EXPECT_NEAR((above - seeded_sum(-2 * kNudge)) / (2 * kNudge), gradient[inputs / 2], 5e-4);
}

INSTANTIATE_TEST_SUITE_P(, FiniteDifferences, testing::ValuesIn(cases()), testing::PrintToStringParamName());

}  // namespace
}  // namespace sprintnn::test
