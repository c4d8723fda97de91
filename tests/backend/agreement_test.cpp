// Every back end against the float64 reference, on every case.
#include <cfenv>
#include <map>
#include <tuple>

#include "backend/cpu/row_predictor.hpp"
#include "backend/reference/reference_engine.hpp"
#include "devices/devices.hpp"
#include "net/network_spec.hpp"
#include "support/backends.hpp"
#include "support/cases.hpp"
#include "support/compare.hpp"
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

std::vector<float> predict(Engine& engine, const RowOrder& rows) {
  engine.predict(rows);
  const std::span<const float> outputs = engine.outputs();
  return {outputs.begin(), outputs.end()};
}

Outcome exercise(Engine& engine, const Problem& problem) {
  Outcome outcome;
  problem.load_into(engine);
  outcome.outputs = predict(engine, problem.rows);

  const StepValues first_step = problem.schedule.values(0);
  engine.train({problem.rows, 0, {&first_step, 1}});
  outcome.gradient = engine.read(State::first_moments);

  EpochRunner runner(engine, problem.schedule, problem.rows, problem.training.batch, true);
  for (int epoch = 0; epoch < 2; ++epoch) outcome.losses.push_back(static_cast<float>(runner.run_epoch()));
  outcome.movement = engine.read(State::weights);
  for (std::size_t i = 0; i < problem.initial.size(); ++i) outcome.movement[i] -= problem.initial[i];

  RowOrder shuffled = problem.rows;
  shuffled.split = {static_cast<unsigned>(shuffled.count), 5};
  outcome.trained_outputs = predict(engine, shuffled);
  return outcome;
}

const Outcome& expected_outcome(const Case& c, const Problem& problem) {
  static std::map<std::string, Outcome> known;
  if (!known.contains(c.name)) {
    reference::ReferenceEngine<double> oracle(problem.spec);
    known[c.name] = exercise(oracle, problem);
  }
  return known[c.name];
}

/// Weights and biases of each layer apart, so that a small one cannot hide behind a large one.
void expect_close_by_layer(const Network& network, std::span<const float> actual,
                           std::span<const float> expected, double tolerance, const char* what) {
  for (const auto& [name, shape, first, count] : parameter_blocks(network)) {
    EXPECT_LT(relative_error(actual.subspan(first, count), expected.subspan(first, count)), tolerance)
        << what << ", " << name;
  }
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

  // bfloat16 rounds each factor by up to 2^-9 and float32 by 2^-24. A gradient sums terms that cancel, a
  // kink or Adam's division turns a small error into a different step, and the weights' movement is a small
  // difference of float32 numbers.
  const bool bf16 = backend.precision == Precision::bf16;
  const double forward = bf16 ? 1.5e-2 : 1e-5;
  const double gradient = bf16 ? (c.has_kinks() ? 0.12 : 4e-2) : 1e-4;
  const double movement = bf16 ? (c.has_kinks() || c.optimizer != Optimizer::sgd ? 0.2 : 5e-2) : 2e-3;
  EXPECT_LT(relative_error(actual.outputs, expected.outputs), forward);
  expect_close_by_layer(problem.spec.network, actual.gradient, expected.gradient, gradient, "gradient");
  EXPECT_LT(relative_error(actual.losses, expected.losses), forward);
  expect_close_by_layer(problem.spec.network, actual.movement, expected.movement, movement, "movement");
  EXPECT_LT(relative_error(actual.trained_outputs, expected.trained_outputs), 3 * forward);

  if (backend.instruction_set != 0) {
    cpu::RowPredictor predictor(problem.spec.network, problem.spec.input_map, problem.initial);
    std::vector<float> one_by_one;
    for (Index row = 0; row < std::min(c.rows, 20); ++row)
      std::ranges::copy(predictor.run(problem.features_of(row).data()), std::back_inserter(one_by_one));
    EXPECT_LT(relative_error(one_by_one, std::span(expected.outputs).first(one_by_one.size())), forward);
  }

  Backend again = backend;
  // On the CPU, not even the threads or the schedule may matter.
  again.threads = 1;
  if (backend.device == "cpu") again.schedule = Schedule::fused;
  EXPECT_TRUE(exercise(*again.make(problem.spec), problem) == actual) << "a second run differs";
}

INSTANTIATE_TEST_SUITE_P(, Agreement,
                         testing::Combine(testing::ValuesIn(cases()), testing::ValuesIn(every_backend())),
                         [](const auto& instance) {
                           return std::get<Case>(instance.param).name + "_" +
                                  std::get<Backend>(instance.param).name;
                         });

class EveryBackend : public PublicBackendTest {};

TEST_P(EveryBackend, ARowsOutputsDoNotDependOnItsNeighbours) {
  const Problem problem({.name = "", .widths = {9, 130, 5}, .rows = 20000});
  const auto engine = GetParam().make(problem.spec);
  problem.load_into(*engine);
  const std::vector<float> all = predict(*engine, problem.rows);
  for (const Index count : {0, 1, 127, 129, 257}) {
    const Index first = problem.rows.count - count;
    EXPECT_LT(relative_error(predict(*engine, {first, count}), std::span(all).subspan(first * 5)), 1e-4)
        << count;
  }
}

TEST_P(EveryBackend, ALaunchOfManyStepsEqualsManyLaunchesOfOne) {
  const Problem problem({.name = "",
                         .widths = {40, 130, 140, 5},
                         .rows = 4000,
                         .batch = 100,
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
  const Problem problem(
      {.name = "", .widths = {2, 8, 2}, .rows = kSteps, .batch = 1, .optimizer = Optimizer::adam});
  EngineSpec spec = problem.spec;
  spec.input_map = {{0, 0}, {1, 1}};
  std::vector<float> features(std::size_t{2} * kSteps);
  std::vector<int> classes(kSteps);
  features[0] = 1;
  for (int row = 0; row < kSteps; ++row) features[2 * row + 1] = static_cast<float>(classes[row] = row % 2);

  const auto engine = GetParam().make(spec);
  engine->write(State::weights, problem.initial);
  engine->bind({.rows = kSteps, .floats = features, .classes = classes});
  std::feclearexcept(FE_ALL_EXCEPT);
  EpochRunner(*engine, problem.schedule, problem.rows, 1, false).run_epoch();

  // Unflushed, 0.9 times the smallest denormals rounds back to them for ever.
  EXPECT_EQ(std::fpclassify(engine->read(State::first_moments)[0]), FP_ZERO);
  EXPECT_GT(engine->read(State::second_moments)[0], 0);
  EXPECT_EQ(std::fetestexcept(FE_UNDERFLOW), 0);
  volatile float smallest = std::numeric_limits<float>::min();
  EXPECT_EQ(std::fpclassify(smallest / 4), FP_SUBNORMAL) << "the caller's mode was not restored";
}

INSTANTIATE_TEST_SUITE_P(, EveryBackend, testing::ValuesIn(every_backend()),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace sprintnn::test
