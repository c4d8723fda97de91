// Times every path of the GPU on the shapes to which the cost model is fitted, and on ten more that judge it.
// The output is rows of bench/path_times.csv.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "backend/cuda/cuda_engine.hpp"
#include "backend/cuda/runtime/kernel_cache.hpp"
#include "core/parallel.hpp"
#include "core/threads.hpp"
#include "tools/bench/network_benchmark.hpp"

namespace sprintnn::bench {
namespace {

constexpr std::array kFitted{"table",
                             "recipe",
                             "mnist",
                             "field64",
                             "field128",
                             "64-48-48-10@32",
                             "64-48-48-10@1000",
                             "64-48-48-10@20000",
                             "64-200-200-10@32",
                             "64-200-200-10@1000",
                             "64-200-200-10@20000",
                             "64-512-512-10@32",
                             "64-512-512-10@1000",
                             "64-512-512-10@20000",
                             "128-1024-1024-10@4096",
                             "32-96-96-96-10@2048",
                             "16-32-32-10@8192",
                             "512-2048-2048-10@1024"};
constexpr std::array kUnseen{"20-64-64-2@512",     "100-128-128-128-5@4096", "12-32-32-32-32-3@65536",
                             "300-100-10@128",     "40-384-384-384-8@64",    "200-256-128-20@8192",
                             "8-112-112-4@32768",  "1000-640-30@2048",       "50-160-160-160-160-6@1500",
                             "256-1536-768-12@300"};

constexpr std::array kWays{cuda::PathRequest{Schedule::fused, cuda::PathKind::resident},
                           cuda::PathRequest{Schedule::fused, cuda::PathKind::streaming},
                           cuda::PathRequest{Schedule::graph, cuda::PathKind::tiled},
                           cuda::PathRequest{Schedule::sequential, cuda::PathKind::library}};

struct Trial {
  std::size_t workload;
  EngineSpec spec;
  cuda::Offer offer;
  cuda::Source source;
};

void add_trials(const Workload& workload, std::size_t number, std::vector<Trial>& trials) {
  for (const Precision precision : {Precision::bf16, Precision::fp32}) {
    const cuda::DeviceFacts facts = cuda::usual_facts(cuda::gpu_properties(0), precision);
    for (const bool training : {true, false}) {
      EngineSpec spec = training ? training_spec(workload) : prediction_spec(workload);
      spec.precision = precision;
      const cuda::StepLowering step =
          training ? cuda::training_step(spec) : cuda::prediction_step(spec, workload.batch);
      for (const cuda::PathRequest& way : kWays) {
        spec.schedule = way.schedule;
        if (const std::optional<cuda::Offer> offer = cuda::best_offer(step({}), facts, way))
          trials.push_back({number, spec, *offer, cuda::plan_step(step, facts, way).source});
      }
    }
  }
}

void measure(const Trial& trial, const Workload& workload, const SyntheticData& data, bool hopper) {
  NetworkBenchmark benchmark(workload, data, cuda::make_cuda_engine(trial.spec, 0, trial.offer.path),
                             trial.spec.precision);
  const bool training = trial.spec.training.has_value();
  fmt::print("{},{},{},{},{},{},{:.2f},{:.6g}\n", hopper ? "hopper" : "other", name_of(trial.spec.precision),
             training ? "train" : "predict", workload.name,
             trial.workload < kFitted.size() ? "fitted" : "unseen", name_of(trial.offer.path),
             training ? benchmark.time_training() : benchmark.time_prediction(),
             fmt::join(trial.offer.terms, " "));
  std::fflush(stdout);
}

/// Returns whether every trial gave a time.
bool measure_paths() {
  std::vector<Workload> workloads;
  std::vector<Trial> trials;
  for (const std::span<const char* const> names : {std::span<const char* const>(kFitted), {kUnseen}}) {
    for (const char* name : names) {
      const Workload& workload = workloads.emplace_back(find_workload(name));
      add_trials(workload, workloads.size() - 1, trials);
    }
  }
  // Compiling takes most of the time, so it fills the cache first, on every core.
  const cuda::Target target = cuda::gpu_properties(0).target;
  run_jobs(trials.size(), thread_count(0),
           [&](std::size_t i) { cuda::compile_cached(trials[i].source, target); });

  bool complete = true;
  for (std::size_t number = 0; number < workloads.size(); ++number) {
    const SyntheticData data(workloads[number]);
    for (const Trial& trial : trials) {
      try {
        if (trial.workload == number) measure(trial, workloads[number], data, target.hopper);
      } catch (const Error& error) {
        fmt::print(stderr, "On the {} path, {}\n", name_of(trial.offer.path), error.what());
        complete = false;
      }
    }
  }
  return complete;
}

}  // namespace
}  // namespace sprintnn::bench

int main() try { return sprintnn::bench::measure_paths() ? 0 : 1; } catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
