#include "bench/network_benchmark.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/fail.hpp"
#include "core/stopwatch.hpp"
#include "train/epoch_runner.hpp"

namespace sprintnn::bench {
namespace {

constexpr int kBlocks = 5;
constexpr Index kCheckedRows = 32;

/// Random features of unit variance. The targets depend on them, so that there is something to learn.
struct SyntheticData {
  std::vector<float> features;
  std::vector<int> classes;
  std::vector<float> targets;

  explicit SyntheticData(const Workload& workload) : features(workload.rows * workload.widths.front()) {
    const int inputs = workload.widths.front();
    const int outputs = workload.widths.back();
    const unsigned key = random_key(0, Stream::synthetic_data);
    for (unsigned i = 0; i < features.size(); ++i) features[i] = std::sqrt(3.0F) * random_symmetric(key, i);
    for (Index row = 0; row < workload.rows; ++row) {
      const float* const x = &features[row * inputs];
      if (workload.classify) {
        classes.push_back(static_cast<int>(std::max_element(x, x + std::min(inputs, outputs)) - x));
      } else {
        for (int i = 0; i < outputs; ++i) targets.push_back(x[i % inputs]);
      }
    }
  }
};

template <class Block>
double median_microseconds(Index units, Block block) {
  block();
  std::array<double, kBlocks> times{};
  for (double& time : times) {
    const Stopwatch stopwatch;
    block();
    time = stopwatch.seconds() * 1e6 / static_cast<double>(units);
  }
  std::ranges::sort(times);
  return times[kBlocks / 2];
}

/// The engine has just predicted a batch from the first row. Checks the last rows of it.
void check_outputs(Engine& engine, EngineSpec spec, const Samples& samples, const Workload& workload,
                   Precision precision) {
  spec.training.reset();
  const auto reference = make_engine(std::move(spec), {.kind = ChosenDevice::Kind::reference});
  reference->write(State::weights, engine.read(State::weights));
  reference->bind(samples);
  const Index rows = std::min(kCheckedRows, workload.batch);
  reference->predict({.first = workload.batch - rows, .count = rows});
  const std::span<const float> expected = reference->outputs();
  const std::span<const float> actual = engine.outputs().last(expected.size());
  double error = 0;
  double size = 0;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    error += std::pow(actual[i] - expected[i], 2);
    size += std::pow(expected[i], 2);
  }
  const double relative = std::sqrt(error / size);
  if (!(relative < (precision == Precision::bf16 ? 2e-2 : 1e-4))) {
    fail<Error>("{}: the outputs differ from the reference's by {:.2g}, so no time is given", workload.name,
                relative);
  }
}

}  // namespace

NetworkTimes time_network(const Workload& workload, const ChosenDevice& device) {
  const std::span<const int> widths = workload.widths;
  const EngineSpec spec{
      .network =
          make_mlp(widths.front(), widths.subspan(1, widths.size() - 2), widths.back(), Activation::relu),
      .scaling = {std::vector<float>(widths.front(), 0), std::vector<float>(widths.front(), 1)},
      .training =
          Training{.loss = workload.classify ? Loss::cross_entropy : Loss::squared, .batch = workload.batch}};
  const SyntheticData data(workload);
  const Samples samples{
      .rows = workload.rows, .floats = data.features, .classes = data.classes, .targets = data.targets};
  const std::unique_ptr<Engine> engine = make_engine(spec, device);
  engine->write(State::weights, initial_parameters(spec.network, 0));
  engine->bind(samples);

  EpochRunner runner(*engine, {.peak_rate = 1e-4}, {.count = workload.rows}, workload.batch, true);
  const Index epochs = workload.steps * workload.batch / workload.rows;
  const double first_loss = runner.run_epoch();
  double last_loss = first_loss;
  NetworkTimes times;
  times.train_microseconds = median_microseconds(workload.steps, [&] {
    for (Index epoch = 0; epoch < epochs; ++epoch) last_loss = runner.run_epoch();
  });
  if (!(last_loss < first_loss)) {
    fail<Error>("{}: the loss went from {} to {}, so no time is given", workload.name, first_loss, last_loss);
  }

  times.infer_microseconds = median_microseconds(workload.steps, [&] {
    for (Index call = 0; call < workload.steps; ++call) engine->predict({.count = workload.batch});
    engine->finish();
  });
  check_outputs(*engine, spec, samples, workload, device.precision);
  return times;
}

}  // namespace sprintnn::bench
