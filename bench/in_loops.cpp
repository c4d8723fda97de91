// What runs in a caller's own loop, on the `table` network: `Predictor`, the exported C, and `Trainer`.
// usage: bench_in_loops FOLDER [THREADS]   prints CSV: job,contender,microseconds,ratio to the job's first
// The contenders take turns, and each keeps its best round. The folder gets table.c and table.so.
// After `cmake --preset test`, build it with `cmake --build build --target bench_in_loops`.
#include <dlfcn.h>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <functional>
#include <iostream>

#include "core/stopwatch.hpp"
#include "sprintnn/sprintnn.hpp"
#include "tools/bench/network_benchmark.hpp"

namespace {

using namespace sprintnn;

constexpr std::size_t kFeatures = 64;
constexpr std::size_t kOutputs = 10;
/// Rows differ, so that no branch learns which units are silent.
constexpr std::size_t kRows = 1000;

struct Contender {
  std::string name;
  std::function<double()> microseconds;
};

void compare(std::string_view job, int rounds, const std::vector<Contender>& contenders) {
  std::vector<double> best(contenders.size(), HUGE_VAL);
  for (int round = 0; round < rounds; ++round) {
    for (std::size_t i = 0; i < best.size(); ++i) best[i] = std::min(best[i], contenders[i].microseconds());
  }
  for (std::size_t i = 0; i < best.size(); ++i)
    fmt::print("{},{},{:.2f},{:.2f}\n", job, contenders[i].name, best[i], best[i] / best.front());
}

template <class Call>
double each_of(std::size_t count, Call call) {
  const Stopwatch stopwatch;
  for (std::size_t i = 0; i < count; ++i) call(i);
  return 1e6 * stopwatch.seconds() / static_cast<double>(count);
}

void* compile(const Model& model, const std::filesystem::path& folder) {
  std::filesystem::current_path(folder);
  model.save("table.c");
  // NOLINTNEXTLINE(bugprone-command-processor,concurrency-mt-unsafe): the command is a constant.
  const int status = std::system("cc -std=c99 -O3 -march=native -shared -fPIC table.c -o table.so -lm");
  void* const library = status == 0 ? dlopen("./table.so", RTLD_NOW) : nullptr;
  if (library == nullptr) throw Error("table.c did not compile and load");
  return library;
}

void compare_rows(const Model& model, std::span<const float> rows, void* library) {
  const auto predict = reinterpret_cast<void (*)(const float*, float*)>(dlsym(library, "table_predict"));
  const auto jacobian =
      reinterpret_cast<void (*)(const float*, float*, float*)>(dlsym(library, "table_jacobian"));
  Predictor predictor(model);
  std::vector<float> outputs(kRows * kOutputs);
  std::vector<float> exported(outputs.size());
  std::vector<float> derivatives(kOutputs * kFeatures);
  const auto by_row = [&](auto call) {
    return [=] {
      return each_of(kRows, [&](std::size_t i) { call(rows.subspan(i * kFeatures, kFeatures), i); });
    };
  };
  compare("row", 200,
          {{"Predictor::predict", by_row([&](auto row, std::size_t) { predictor.predict(row); })},
           {"table_predict",
            by_row([&](auto row, std::size_t i) { predict(row.data(), &exported[i * kOutputs]); })},
           {"Predictor::predict of 1000",
            [&] { return each_of(1, [&](std::size_t) { predictor.predict(rows, outputs); }) / kRows; }}});
  if (!std::ranges::equal(outputs, exported, [](float a, float b) { return std::abs(a - b) < 1e-5F; }))
    throw Error("the exported C gives other predictions");
  compare(
      "Jacobian", 20,
      {{"Predictor::jacobian", by_row([&](auto row, std::size_t) { predictor.jacobian(row, derivatives); })},
       {"table_jacobian",
        by_row([&](auto row, std::size_t) { jacobian(row.data(), exported.data(), derivatives.data()); })}});
}

void compare_steps(const Model& model, const bench::Workload& workload, const bench::SyntheticData& data,
                   const Execution& execution) {
  const Samples samples = data.samples();
  const Index batch = workload.batch;
  const auto time_trainer = [&] {
    Trainer trainer(model, {.learning_rate = 1e-4, .optimizer = Optimizer::adam, .execution = execution});
    // As `bench networks`: a pass to warm up, and then the median of five.
    std::vector<double> times(6);
    for (double& time : times) {
      time = each_of(samples.rows / batch, [&](std::size_t i) {
        trainer.step(samples.floats.subspan(i * batch * kFeatures, batch * kFeatures),
                     samples.classes.subspan(i * batch, batch));
      });
    }
    std::sort(times.begin() + 1, times.end());
    return times[3];
  };
  const ChosenDevice device = choose_device(execution, kLongTraining);
  compare("step", 7,
          {{"bench networks",
            [&] { return bench::NetworkBenchmark(workload, data, device, {}).time_training(); }},
           {"Trainer::step", time_trainer}});
}

}  // namespace

int main(int count, char** arguments) try {
  if (count < 2 || count > 3) throw Error("usage: bench_in_loops FOLDER [THREADS]");
  const Execution execution{.device = "cpu", .threads = count > 2 ? std::stoi(arguments[2]) : 0};
  const bench::Workload workload = bench::find_workload("table");
  const bench::SyntheticData data(workload);
  const Samples samples = data.samples();
  std::vector<std::string> labels;
  for (const int label : samples.classes) labels.push_back(std::to_string(label));
  const Model model = train(Dataset({samples.floats, kFeatures, labels}),
                            {.hidden = {128, 128}, .epochs = 1, .execution = execution})
                          .model;
  compare_rows(model, samples.floats.first(kRows * kFeatures), compile(model, arguments[1]));
  compare_steps(model, workload, data, execution);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
