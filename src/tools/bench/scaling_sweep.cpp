#include "tools/bench/scaling_sweep.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "tools/bench/network_benchmark.hpp"

namespace sprintnn::bench {
namespace {

struct ScalingPoint {
  int width;
  int batch;

  bool operator==(const ScalingPoint&) const = default;

  /// Training adds each layer's gradient, and a backward pass through all layers but the first.
  [[nodiscard]] std::array<double, 2> multiply_adds() const {
    const double first = 64.0 * width * batch;
    const double rest = (width + 10.0) * width * batch;
    return {2 * first + 3 * rest, first + rest};
  }
};

/// One device's course through the points.
class ScalingRunner {
 public:
  ScalingRunner(std::string name, const ChosenDevice& device) : name_(std::move(name)), device_(device) {
    // Even the first point has something to be estimated from.
    measure({64, 64}, kFewestSteps);
  }

  void run(ScalingPoint point, double budget, ScalingResults& results) {
    std::array<double, 2> seconds{};
    for (std::size_t job = 0; job < seconds.size(); ++job)
      seconds[job] = largest_seconds_[job] * point.multiply_adds()[job] / largest_.multiply_adds()[job];
    const bool extrapolated = seconds[0] > budget;
    if (extrapolated) {
      results.skip(
          fmt::format("Extrapolated {} at width {}, batch {}: one step would take about {:.2g} s, over the "
                      "budget of {} s",
                      name_, point.width, point.batch, seconds[0], budget));
    } else {
      seconds =
          measure(point, static_cast<Index>(std::clamp<double>(kBlockSeconds / seconds[0], 1, kMostSteps)));
    }
    for (std::size_t job = 0; job < seconds.size(); ++job) {
      results.add({kScalingJobs[job], name_, point.width, point.batch, seconds[job],
                   point.multiply_adds()[job], extrapolated});
    }
  }

 private:
  static constexpr double kBlockSeconds = 0.02;
  static constexpr Index kFewestSteps = 8;
  static constexpr Index kMostSteps = 256;

  std::array<double, 2> measure(ScalingPoint point, Index steps) {
    Workload workload = find_workload(fmt::format("64-{0}-{0}-10@{1}", point.width, point.batch));
    // A GPU's block is kept long, to hide its launch.
    if (device_.kind != ChosenDevice::Kind::cuda) workload.steps = std::min(workload.steps, steps);
    workload.rows = workload.steps * workload.batch;
    const SyntheticData data(workload);
    NetworkBenchmark benchmark(workload, data, device_);
    const std::array seconds{1e-6 * benchmark.time_training(), 1e-6 * benchmark.time_prediction()};
    if (point.multiply_adds() > largest_.multiply_adds()) {
      largest_ = point;
      largest_seconds_ = seconds;
    }
    return seconds;
  }

  std::string name_;
  ChosenDevice device_;
  ScalingPoint largest_{0, 0};
  std::array<double, 2> largest_seconds_{};
};

}  // namespace

void sweep_scaling(const ScalingSweep& sweep, ScalingResults& results) {
  std::vector<ScalingRunner> runners;
  const auto enter = [&](const char* name, const char* description, const char* device, Precision precision) {
    try {
      runners.emplace_back(name, choose_device({device, precision, sweep.threads}, kLongTraining));
      results.legend.emplace_back(name, description);
    } catch (const DeviceError& error) {
      results.skip(fmt::format("Skipped {}: {}", name, error.what()));
    }
  };
  enter("reference", "plain loops on one thread", "reference", Precision::fp32);
  enter("cpu", "sprintnn's tuned code", "cpu", Precision::fp32);
  enter("cuda-fp32", "the first GPU, in true float32", "cuda", Precision::fp32);
  enter("cuda-bf16", "the first GPU, multiplying in bfloat16", "cuda", Precision::bf16);

  std::vector<ScalingPoint> points;
  const auto add = [&](ScalingPoint point) {
    if (std::ranges::count(points, point) == 0) points.push_back(point);
  };
  for (const int width : sweep.widths) add({width, kUsualBatch});
  for (const int batch : sweep.batches) add({kUsualWidth, batch});
  std::ranges::sort(points, {}, &ScalingPoint::multiply_adds);
  for (const ScalingPoint point : points) {
    for (ScalingRunner& runner : runners) runner.run(point, sweep.budget, results);
  }
}

}  // namespace sprintnn::bench
