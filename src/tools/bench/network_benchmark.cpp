#include "tools/bench/network_benchmark.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "core/fail.hpp"
#include "tools/bench/median_time.hpp"
#include "train/epoch_runner.hpp"

namespace sprintnn::bench {
namespace {

constexpr double kCheckedMultiplyAdds = 2e7;
constexpr OptimizerSchedule kOptimizer{.peak_rate = 1e-4};

/// The synthetic features lie within this of 0, which gives them the variance 1.
constexpr float kFeatureBound = std::numbers::sqrt3_v<float>;

/// An embedding takes a synthetic value for a code, and a grid has them fill its box.
InputMap plain_inputs(const Network& network) {
  if (network.grid() != nullptr)
    return {std::vector(network.inputs(), -kFeatureBound),
            std::vector(network.inputs(), 0.5F / kFeatureBound)};
  if (network.embeddings().empty()) return InputMap::identity(network.inputs());
  InputMap map{.shift = {}, .scale = {}, .columns = network.inputs()};
  for (int column = network.embedded_inputs(); column < network.inputs(); ++column)
    map.add(column, InputShape::linear);
  return map;
}

EngineSpec for_both_jobs(const Workload& workload, const Ablation& ablation) {
  EngineSpec spec = training_spec(workload);
  spec.prediction_rows = workload.prediction_batch;
  spec.ablation = ablation;
  return spec;
}

/// The last rows of the batch, as many as the reference can do in a moment.
void check_outputs(const Workload& workload, const Samples& samples, std::span<const float> weights,
                   std::span<const float> outputs, Precision precision) {
  const auto reference = make_engine(prediction_spec(workload), {.kind = ChosenDevice::Kind::reference});
  reference->write(State::weights, weights);
  reference->bind(samples);
  const Index rows =
      std::clamp<Index>(static_cast<Index>(kCheckedMultiplyAdds / workload.network.multiply_adds()), 1,
                        workload.prediction_batch);
  reference->predict({.first = workload.prediction_batch - rows, .count = rows});
  const std::span<const float> expected = reference->outputs();
  const std::span<const float> actual = outputs.last(expected.size());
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

SyntheticData::SyntheticData(const Workload& workload)
    : rows_(workload.rows), features_(rows_ * workload.network.inputs()) {
  const int inputs = workload.network.inputs();
  const int outputs = workload.network.outputs();
  const unsigned key = random_key(0, Stream::synthetic_data);
  for (std::size_t i = 0; i < features_.size(); ++i)
    features_[i] = kFeatureBound * random_symmetric(key, static_cast<unsigned>(i));
  for (Index row = 0; row < rows_; ++row) {
    const float* const x = &features_[row * inputs];
    if (workload.classify) {
      classes_.push_back(static_cast<int>(std::max_element(x, x + std::min(inputs, outputs)) - x));
    } else {
      for (int i = 0; i < outputs; ++i) targets_.push_back(x[i < inputs ? i : i % inputs]);
    }
  }
}

EngineSpec prediction_spec(const Workload& workload) {
  return {.network = workload.network,
          .input_map = plain_inputs(workload.network),
          .prediction_rows = workload.prediction_batch};
}

EngineSpec training_spec(const Workload& workload) {
  return {.network = workload.network,
          .input_map = plain_inputs(workload.network),
          .training = Training{.loss = workload.classify ? Loss::cross_entropy : Loss::squared,
                               .batch = workload.batch},
          .planned_steps = (kTimedBlocks + 1) * workload.steps};
}

NetworkBenchmark::NetworkBenchmark(const Workload& workload, const SyntheticData& data,
                                   const ChosenDevice& device, const Ablation& ablation)
    : NetworkBenchmark(workload, data, make_engine(for_both_jobs(workload, ablation), device),
                       device.precision) {}

NetworkBenchmark::NetworkBenchmark(const Workload& workload, const SyntheticData& data,
                                   std::unique_ptr<Engine> engine, Precision precision)
    : workload_(workload), samples_(data.samples()), precision_(precision), engine_(std::move(engine)) {
  engine_->write(State::weights, initial_parameters(workload.network, 0));
  engine_->bind(samples_);
}

double NetworkBenchmark::time_training() {
  EpochRunner runner(*engine_, kOptimizer, {.count = workload_.rows}, workload_.batch, true);
  const double first_loss = runner.run_epoch();
  double last_loss = first_loss;
  const double time = median_microseconds(workload_.steps, [&] {
    const Index end = runner.steps_done() + workload_.steps;
    while (runner.steps_done() < end) last_loss = runner.run_epochs(end - runner.steps_done());
  });
  check_fall(workload_.name, first_loss, last_loss);
  return time;
}

double NetworkBenchmark::time_prediction() {
  const Index calls = ceil_div(workload_.steps * workload_.batch, workload_.prediction_batch);
  const double time = median_microseconds(calls, [&] {
    for (Index call = 0; call < calls; ++call) engine_->predict({.count = workload_.prediction_batch});
    engine_->finish();
  });
  check_outputs(workload_, samples_, engine_->read(State::weights), engine_->outputs(), precision_);
  return time;
}

Timeline NetworkBenchmark::trace() {
  const std::vector<StepValues> values(std::min<Index>(workload_.steps, 16), kOptimizer.values(0));
  const Steps steps{{.count = workload_.rows}, 0, values};
  engine_->train(steps);
  return engine_->trace(steps);
}

double time_members(const Workload& workload, const SyntheticData& data, const ChosenDevice& device) {
  EngineSpec spec = for_both_jobs(workload, {});
  if (!trains_together(spec.network, spec.training.value(), device))
    fail<OptionError>("{}: only a GPU trains members together, and only small ones; time one member instead",
                      workload.name);
  const std::size_t members = workload.members;
  // A run that is long enough gets a kernel for its own network.
  spec.planned_steps = std::numeric_limits<int>::max();
  spec.members.assign(members, workload.network);
  const auto engine = make_engine(std::move(spec), device);
  engine->bind(data.samples());
  std::vector<EpochCursor> cursors;
  for (OptimizerSchedule schedule = kOptimizer; schedule.seed < members; ++schedule.seed) {
    engine->write_member(schedule.seed, State::weights, initial_parameters(workload.network, schedule.seed));
    cursors.emplace_back(schedule, RowOrder{.count = workload.rows}, workload.batch, true);
  }
  CallPace pace;
  const std::vector<Index> one_each(members, 1);
  std::vector<std::optional<double>> last;
  const auto run_epoch = [&] {
    for (last = {std::nullopt}; !last.front();)
      last = advance(*engine, cursors, one_each, pace, device.threads);
  };
  run_epoch();
  const std::vector<std::optional<double>> first = last;
  const double time = median_microseconds(ceil_div(workload.rows, workload.batch), run_epoch);
  for (std::size_t i = 0; i < members; ++i)
    check_fall(workload.name, first[i].value_or(NAN), last[i].value_or(NAN));
  engine->predict_members(std::vector(members, RowOrder{.count = workload.prediction_batch}));
  check_outputs(workload, data.samples(), engine->read_member(members - 1, State::weights),
                engine->member_outputs(members - 1), device.precision);
  return time;
}

}  // namespace sprintnn::bench
