// Seeded random graphs: the derivative rules against finite differences, and every back end against the
// reference.
#include "support/random_network.hpp"

#include <nlohmann/json.hpp>
#include <set>

#include "backend/cpu/row_predictor.hpp"
#include "backend/reference/reference_engine.hpp"
#include "net/description.hpp"
#include "net/network_json.hpp"
#include "support/backends.hpp"
#include "support/cases.hpp"
#include "support/compare.hpp"

namespace sprintnn::test {
namespace {

constexpr unsigned kRandomNetworks = 60;

/// The batch ends inside a tile, so that there are padding rows.
Problem problem_for(const Network& network, int rows = 21) {
  return Problem({.name = "",
                  .widths = {network.inputs(), network.outputs()},
                  .rows = rows,
                  .batch = rows,
                  .loss = Loss::squared,
                  .numeric_targets = true,
                  .add_nodes = [&](Network& start) { start = network; }});
}

std::vector<float> predictions_of(Engine& engine, const Problem& problem) {
  problem.load_into(engine);
  return outputs_of(engine, problem.rows);
}

std::vector<float> gradient_of(Engine& engine, const Problem& problem) {
  mean_loss_of(engine, problem);
  return engine.read(State::first_moments);
}

TEST(RandomNetworks, HoldEveryKindOfNodeAndSurviveJson) {
  std::set<std::size_t> kinds;
  std::set<BinaryFunction> functions;
  for (unsigned seed = 0; seed < kRandomNetworks; ++seed) {
    const Network network = random_network(seed);
    for (const Node& node : network.nodes()) {
      kinds.insert(node.op.index());
      if (const auto* combine = node.as<node::Combine>()) functions.insert(combine->function);
    }
    EXPECT_TRUE(network_from_json(nlohmann::json::parse(network_to_json(network).dump())) == network) << seed;
    EXPECT_GE(std::ssize(describe_layers(network)), network.depth()) << seed;
  }
  EXPECT_EQ(kinds.size(), std::variant_size_v<NodeOp>);
  EXPECT_EQ(functions.size(), kNames<BinaryFunction>.size());
}

TEST(RandomNetworks, GradientsMatchFiniteDifferences) {
  constexpr double kNudge = 1e-6;
  for (unsigned seed = 0; seed < kRandomNetworks; ++seed) {
    const Problem problem = problem_for(random_network(seed), 3);
    reference::ReferenceEngine<double> engine(problem.spec);
    problem.load_into(engine);
    mean_loss_of(engine, problem);
    const std::vector<double> gradient = engine.state(State::first_moments);
    const std::vector<double> start = engine.state(State::weights);
    for (const Parameter& parameter : problem.network.parameters()) {
      if (parameter.update.rate_factor == 0) continue;
      // One random direction tests all of a parameter's elements at once.
      const auto direction = [&](Index i) { return random_symmetric(seed, static_cast<unsigned>(i)); };
      const auto loss_at = [&](double distance) {
        std::vector<double>& weights = engine.state(State::weights) = start;
        for (Index i = parameter.offset; i < parameter.offset + parameter.count; ++i)
          weights[i] += distance * direction(i);
        return mean_loss_of(engine, problem);
      };
      double slope = 0;
      for (Index i = parameter.offset; i < parameter.offset + parameter.count; ++i)
        slope += gradient[i] * direction(i);
      EXPECT_NEAR((loss_at(kNudge) - loss_at(-kNudge)) / (2 * kNudge), slope,
                  1e-7 * std::max(1.0, std::abs(slope)))
          << "seed " << seed << ", " << parameter.name;
    }
  }
}

class RandomNetworksOn : public PublicBackendTest {
 protected:
  static void expect_agreement(const Problem& problem) {
    reference::ReferenceEngine<double> oracle(problem.spec);
    const auto engine = GetParam().make(problem.spec);
    const std::vector<float> outputs = predictions_of(oracle, problem);
    EXPECT_LT(relative_error(predictions_of(*engine, problem), outputs), 1e-5);
    EXPECT_LT(relative_error(gradient_of(*engine, problem), gradient_of(oracle, problem)), 1e-4);

    if (GetParam().instruction_set != 0) {
      cpu::RowPredictor predictor(problem.network, problem.spec.input_map, problem.initial);
      EXPECT_LT(relative_error(predictor.run(problem.features_of(0).data()),
                               std::span(outputs).first(problem.network.outputs())),
                1e-5);
    }

    // The ensemble kernel only trains.
    if (GetParam().path == cuda::PathKind::ensemble) return;
    const EngineSpec by_inputs{.network = problem.network,
                               .input_map = problem.spec.input_map,
                               .prediction = Prediction::input_gradient};
    reference::ReferenceEngine<double> differentiator(by_inputs);
    EXPECT_LT(relative_error(predictions_of(*GetParam().make(by_inputs), problem),
                             predictions_of(differentiator, problem)),
              1e-4);
  }
};

TEST_P(RandomNetworksOn, MatchTheReference) {
  // A GPU spends seconds compiling each, so each of its schedules starts at a seed of its own, and stops
  // early.
  constexpr unsigned kOnEachPath = 8;
  const bool on_gpu = GetParam().path.has_value();
  const unsigned start = on_gpu ? kOnEachPath * static_cast<unsigned>(GetParam().schedule) : 0;
  unsigned tried = 0;
  for (unsigned i = 0; i < kRandomNetworks && !(on_gpu && tried == kOnEachPath); ++i) {
    const Network network = random_network((start + i) % kRandomNetworks);
    const Problem problem = problem_for(network);
    if (!GetParam().takes(problem.spec)) continue;
    SCOPED_TRACE(network_to_json(network).dump());
    expect_agreement(problem);
    ++tried;
  }
  EXPECT_GT(tried, 0);
}

class NoLayersOn : public RandomNetworksOn {};

TEST_P(NoLayersOn, MatchTheReference) {
  Network network(19);
  expect_agreement(problem_for(network));
  network.append(node::Activate{Activation::mish});
  expect_agreement(problem_for(network));
}

/// The float32 back ends that take this network on an H100.
std::vector<Backend> float32_backends_for(const Network& network) {
  std::vector<Backend> backends = every_backend();
  const Problem problem = problem_for(network);
  std::erase_if(backends, [&](const Backend& backend) {
    return backend.precision != Precision::fp32 || !backend.takes(problem.spec, kH100);
  });
  return backends;
}

/// A graph that only the paths for any graph of dense layers take.
Network dense_skip() {
  Network network(5);
  network.add(node::Concatenate{}, {Network::kInput, network.append(node::Dense{3})});
  return network;
}

INSTANTIATE_TEST_SUITE_P(, RandomNetworksOn, testing::ValuesIn(float32_backends_for(dense_skip())),
                         testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(, NoLayersOn, testing::ValuesIn(float32_backends_for(Network(19))),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace sprintnn::test
