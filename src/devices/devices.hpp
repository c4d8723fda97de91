// Turns a user's `Execution` into a back end.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "backend/engine.hpp"
#include "backend/least_squares.hpp"

namespace sprintnn {

/// An `Execution` with nothing left to choose but the schedule, which is the back end's to settle.
struct ChosenDevice {
  enum class Kind { reference, cpu, cuda };

  Kind kind = Kind::cpu;
  int ordinal = 0;
  Precision precision = Precision::fp32;
  int threads = 1;
  Schedule schedule = Schedule::automatic;
  /// Those that share each batch, if any do.
  Ranks* ranks = nullptr;
  std::shared_ptr<TableShards> shards = {};
  /// Why `auto` passed over a GPU, as the end of a sentence. Empty if it did not, or if there is no driver.
  std::string passed_over = {};

  [[nodiscard]] std::string name() const;
};

/// What `auto` weighs.
struct JobSize {
  bool training = false;
  double multiply_adds = 0;
  double steps = 0;
  double bytes = 0;  ///< To and from the device.
  /// Those that share each batch, if any do.
  Ranks* ranks = nullptr;
  /// Gives its first engine, with the `members` that would train together if they could. It is called only if
  /// the choice depends on whether that engine's kernels are compiled. Without it, they are taken not to be.
  std::function<EngineSpec()> first_engine = {};
  /// The engines whose kernels differ, each of which takes a compilation.
  int unlike_engines = 1;
  /// As the function of that name says of its network.
  bool needs_float32 = false;
};

/// A job so long that `auto` takes the fastest device, whatever its start costs.
inline const JobSize kLongTraining{.training = true, .multiply_adds = 1e18};

/// Rough times for a job.
struct Estimate {
  double cpu_seconds;
  /// Its start always counts, so that the choice does not depend on what the process has run before.
  double gpu_seconds;
  double compile_seconds;  ///< More for the GPU, unless the job's kernels are built in or cached.
};
Estimate estimate(const JobSize& job, int threads);

ChosenDevice choose_device(const Execution& execution, const JobSize& job);

/// Fills in the spec's precision, threads and schedule.
std::unique_ptr<Engine> make_engine(EngineSpec spec, const ChosenDevice& device);

std::unique_ptr<LeastSquares> make_least_squares(FitSpec spec, const ChosenDevice& device);

/// Whether one engine on the device can train many networks like this one, as a spec's `members`.
bool trains_together(const StepGraphs& network, const Training& training, const ChosenDevice& device);

/// Whether two such networks can be members of one engine: they have the same inputs and outputs.
bool share_an_engine(const StepGraphs& left, const StepGraphs& right, const Training& training);

}  // namespace sprintnn
