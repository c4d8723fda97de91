// Every back end against the float64 reference, on every case that it takes.
#include <fmt/format.h>

#include <cfenv>
#include <map>
#include <tuple>

#include "backend/cpu/map_view.hpp"
#include "backend/cpu/row_predictor.hpp"
#include "backend/reference/reference_engine.hpp"
#include "devices/devices.hpp"
#include "support/backends.hpp"
#include "support/cases.hpp"
#include "support/compare.hpp"
#include "support/path_cases.hpp"
#include "support/tolerances.hpp"
#include "train/epoch_runner.hpp"

namespace sprintnn::test {
namespace {

struct Outcome {
  std::vector<float> outputs;   ///< Before training.
  std::vector<float> gradient;  ///< Of the first batch, times a constant.
  std::vector<float> losses;    ///< Of two epochs.
  std::vector<float> movement;  ///< Of the weights.
  std::vector<float> trained_outputs;

  bool operator==(const Outcome&) const = default;
};

Outcome exercise(Engine& engine, const Problem& problem) {
  Outcome outcome;
  problem.load_into(engine);
  outcome.outputs = outputs_of(engine, problem.rows);

  const StepValues first_step = problem.schedule.values(0);
  engine.train({problem.rows, 0, {&first_step, 1}});
  outcome.gradient = engine.read(State::first_moments);

  EpochRunner runner(engine, problem.schedule, problem.rows, problem.training.batch, true);
  for (int epoch = 0; epoch < 2; ++epoch) outcome.losses.push_back(static_cast<float>(runner.run_epoch()));
  outcome.movement = engine.read(State::weights);
  for (std::size_t i = 0; i < problem.initial.size(); ++i) outcome.movement[i] -= problem.initial[i];

  RowOrder shuffled = problem.rows;
  shuffled.split = {static_cast<unsigned>(shuffled.count), 5};
  outcome.trained_outputs = outputs_of(engine, shuffled);
  return outcome;
}

const Outcome& expected_outcome(const Case& c, const Problem& problem) {
  static std::map<std::pair<std::string, int>, Outcome> known;
  const auto [entry, is_new] = known.try_emplace({c.name, c.batch});
  if (is_new) {
    reference::ReferenceEngine<double> oracle(problem.spec);
    entry->second = exercise(oracle, problem);
  }
  return entry->second;
}

/// The errors also go into the test's XML or JSON report, which shows how much of each tolerance is used.
void expect_close(std::span<const float> actual, std::span<const float> expected, double tolerance,
                  const std::string& what) {
  const double error = relative_error(actual, expected);
  testing::Test::RecordProperty(what, fmt::format("{:.3g} of {:.3g}", error, tolerance));
  EXPECT_LT(error, tolerance) << what;
}

TEST(Cases, WinogradOnOddMapsTakesThatMethod) {
  const StepGraphs graphs = case_named("WinogradOnOddMaps").build();
  EXPECT_EQ(std::ranges::count_if(graphs.shapes().layers, cpu::suits_winograd), 2);
}

class Agreement : public OnBackend, public testing::WithParamInterface<std::tuple<Case, Backend>> {
 protected:
  void SetUp() override { use(std::get<Backend>(GetParam())); }
};

TEST_P(Agreement, MatchesTheReferenceAndRepeats) {
  const auto& [c, backend] = GetParam();
  const Problem problem(c);
  const Outcome& expected = expected_outcome(c, problem);
  const Outcome actual = exercise(*backend.make(problem.spec), problem);

  const Tolerances tolerances(problem, backend.precision);
  expect_close(actual.outputs, expected.outputs, tolerances.outputs(), "outputs");
  expect_close(actual.losses, expected.losses, tolerances.outputs(), "losses");
  expect_close(actual.trained_outputs, expected.trained_outputs, tolerances.trained_outputs(),
               "trained_outputs");
  const Index steps = 1 + 2 * ceil_div(c.rows, c.batch);
  // Weights and biases of each layer go apart, so that a small one cannot hide behind a large one.
  for (const auto& block : problem.network.parameters()) {
    const auto part = [&](std::span<const float> all) { return all.subspan(block.offset, block.count); };
    expect_close(part(actual.gradient), part(expected.gradient),
                 tolerances.gradient(block, expected.gradient), "gradient." + block.name);
    expect_close(part(actual.movement), part(expected.movement),
                 tolerances.movement(block, expected.movement, steps), "movement." + block.name);
  }

  if (backend.instruction_set != 0) {
    cpu::RowPredictor predictor(problem.network, problem.spec.input_map, problem.initial);
    std::vector<float> one_by_one;
    for (Index row = 0; row < std::min(c.rows, 20); ++row)
      std::ranges::copy(predictor.run(problem.features_of(row).data()), std::back_inserter(one_by_one));
    EXPECT_LT(relative_error(one_by_one, std::span(expected.outputs).first(one_by_one.size())),
              tolerances.outputs());
  }

  Backend again = backend;
  // On the CPU, not even the threads or the schedule may matter.
  again.threads = 1;
  if (backend.device == "cpu") again.schedule = Schedule::fused;
  EXPECT_TRUE(exercise(*again.make(problem.spec), problem) == actual) << "a second run differs";
}

INSTANTIATE_TEST_SUITE_P(, Agreement, testing::ValuesIn(cases_on_backends()), [](const auto& instance) {
  return std::get<Case>(instance.param).name + "_" + std::get<Backend>(instance.param).name;
});

class EveryBackend : public PublicBackendTest {
 protected:
  /// The streaming path needs narrower layers and a larger batch than those that try the others best.
  static bool streams() { return GetParam().path == cuda::PathKind::streaming; }
};

TEST_P(EveryBackend, ARowsOutputsDoNotDependOnItsNeighbours) {
  const Problem problem(
      {.name = "", .widths = {9, streams() ? 50 : 130, 5}, .rows = 20000, .batch = streams() ? 200 : 48});
  const auto engine = GetParam().make(problem.spec);
  problem.load_into(*engine);
  const std::vector<float> all = outputs_of(*engine, problem.rows);
  for (const Index count : {0, 1, 127, 129, 257}) {
    const Index first = problem.rows.count - count;
    EXPECT_LT(relative_error(outputs_of(*engine, {first, count}), std::span(all).subspan(first * 5)), 1e-4)
        << count;
  }
}

TEST_P(EveryBackend, ALaunchOfManyStepsEqualsManyLaunchesOfOne) {
  const Problem problem({.name = "",
                         .widths = streams() ? std::vector{15, 32, 30, 5} : std::vector{40, 130, 140, 5},
                         .rows = streams() ? 8000 : 4000,
                         .batch = streams() ? 200 : 100,
                         .optimizer = Optimizer::adam,
                         .dropout = 0.1F});
  std::vector<StepValues> values(40);
  for (Index step = 0; step < std::ssize(values); ++step) values[step] = problem.schedule.values(step);
  const auto weights_after = [&](Index steps_per_call) {
    const auto engine = GetParam().make(problem.spec);
    problem.load_into(*engine);
    for (Index step = 0; step < std::ssize(values); step += steps_per_call) {
      engine->train({problem.rows, step, std::span(values).subspan(step, steps_per_call)});
    }
    return engine->read(State::weights);
  };
  EXPECT_EQ(relative_error(weights_after(40), weights_after(1)), 0);
}

TEST_P(EveryBackend, ALimitOnTheGpusDataChangesNoResult) {
  if (GetParam().device != "cuda") GTEST_SKIP() << "only a GPU limits its data";
  const Problem problem({.name = "", .widths = {11, 40, 3}, .rows = 5000, .batch = 300, .row_weights = true});
  const Outcome resident = exercise(*GetParam().make(problem.spec), problem);
  ::setenv("SPRINTNN_CUDA_DATA_BYTES", "70000", 1);
  const Outcome streamed = exercise(*GetParam().make(problem.spec), problem);
  ::unsetenv("SPRINTNN_CUDA_DATA_BYTES");
  EXPECT_EQ(relative_error(streamed.movement, resident.movement), 0);
  EXPECT_LT(relative_error(streamed.trained_outputs, resident.trained_outputs), 1e-4);
}

TEST_P(EveryBackend, AMomentThatDecaysNeverBecomesDenormal) {
  constexpr int kSteps = 2000;
  const int batch = streams() ? 130 : 1;
  const int rows = kSteps * batch;
  const Problem problem(
      {.name = "", .widths = {2, 8, 2}, .rows = rows, .batch = batch, .optimizer = Optimizer::adam});
  EngineSpec spec = problem.spec;
  spec.input_map = {{0, 0}, {1, 1}};
  std::vector<float> features(std::size_t{2} * rows);
  std::vector<int> classes(rows);
  features[0] = 1;
  for (int row = 0; row < rows; ++row) features[2 * row + 1] = static_cast<float>(classes[row] = row % 2);

  const auto engine = GetParam().make(spec);
  engine->write(State::weights, problem.initial);
  engine->bind({.rows = rows, .floats = features, .classes = classes});
  std::feclearexcept(FE_ALL_EXCEPT);
  EpochRunner(*engine, problem.schedule, problem.rows, batch, false).run_epoch();

  // Unflushed, 0.9 times the smallest denormals rounds back to them for ever.
  EXPECT_EQ(std::fpclassify(engine->read(State::first_moments)[0]), FP_ZERO);
  EXPECT_GT(engine->read(State::second_moments)[0], 0);
  EXPECT_EQ(std::fetestexcept(FE_UNDERFLOW), 0);
  volatile float smallest = std::numeric_limits<float>::min();
  EXPECT_EQ(std::fpclassify(smallest / 4), FP_SUBNORMAL) << "the caller's mode was not restored";
}

/// The fused chains take only pictures.
std::vector<Backend> backends_for_dense_layers() {
  std::vector<Backend> backends = every_backend();
  const Problem problem({.name = "", .widths = {2, 8, 2}, .batch = 200});
  std::erase_if(backends, [&](const Backend& backend) {
    return !backend.takes(problem.spec, local_gpu().value_or(kH100));
  });
  return backends;
}

INSTANTIATE_TEST_SUITE_P(, EveryBackend, testing::ValuesIn(backends_for_dense_layers()),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace sprintnn::test
