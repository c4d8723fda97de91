#pragma once

#include <memory>
#include <vector>

#include "devices/devices.hpp"
#include "tools/bench/workloads.hpp"

namespace sprintnn::bench {

/// Random features of unit variance. The targets depend on them, so that there is something to learn.
class SyntheticData {
 public:
  explicit SyntheticData(const Workload& workload);

  [[nodiscard]] Samples samples() const {
    return {.rows = rows_, .floats = features_, .classes = classes_, .targets = targets_};
  }

 private:
  Index rows_;
  std::vector<float> features_;
  std::vector<int> classes_;
  std::vector<float> targets_;
};

EngineSpec training_spec(const Workload& workload);
EngineSpec prediction_spec(const Workload& workload);

/// One workload on one device, with its data already there. Times are in microseconds, and are medians of
/// five blocks after a warm-up.
class NetworkBenchmark {
 public:
  NetworkBenchmark(const Workload& workload, const SyntheticData& data, const ChosenDevice& device,
                   const Ablation& ablation = {});
  /// On an engine that was made from one of the two specs above.
  NetworkBenchmark(const Workload& workload, const SyntheticData& data, std::unique_ptr<Engine> engine,
                   Precision precision);

  /// One step: shuffled gather, forward, loss, backward and Adam. Throws unless the loss falls.
  double time_training();
  /// One call on one batch. Throws unless the outputs agree with the reference.
  double time_prediction();
  /// The tasks of one warm training step.
  Timeline trace();

  [[nodiscard]] const Engine& engine() const { return *engine_; }

 private:
  const Workload& workload_;
  Samples samples_;
  Precision precision_;
  std::unique_ptr<Engine> engine_;
};

/// One training step of all a workload's members, each with its own seed, on a GPU that trains them together.
/// Throws unless every loss falls, and the last member's outputs agree with the reference.
double time_members(const Workload& workload, const SyntheticData& data, const ChosenDevice& device);

}  // namespace sprintnn::bench
