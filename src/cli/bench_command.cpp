#include <cstdio>
#include <nlohmann/json.hpp>

#include "bench/network_benchmark.hpp"
#include "cli/common.hpp"

namespace sprintnn::cli {
namespace {

struct BenchArguments {
  std::vector<bench::Workload> workloads;
  Execution execution;
  Ablation ablation;
  OutputStyle style;
};

/// Prints lines as they come, or collects them for JSON.
class Results {
 public:
  explicit Results(bool json) : json_(json) {}

  void measure(const std::string& peer, const bench::Workload& workload, bench::NetworkBenchmark& benchmark) {
    add(peer, workload.name, "train", benchmark.time_training());
    add(peer, workload.name, "infer", benchmark.time_prediction());
  }

  void add(const std::string& peer, const std::string& workload, const char* job, double microseconds) {
    rows_.push_back({{"peer", peer}, {"workload", workload}, {"job", job}, {"microseconds", microseconds}});
    if (json_) return;
    fmt::print("{},{},{},{:.2f}\n", peer, workload, job, microseconds);
    std::fflush(stdout);
  }

  void finish(const ChosenDevice& device) const {
    if (json_) print_json({{"device", device.name()}, {"results", rows_}});
  }

 private:
  bool json_;
  Json rows_ = Json::array();
};

/// The large workloads would take minutes on a CPU, so there they run only when named.
std::vector<bench::Workload> workloads_for(const BenchArguments& arguments, const ChosenDevice& device) {
  std::vector<bench::Workload> workloads = arguments.workloads;
  if (!workloads.empty()) return workloads;
  std::ranges::copy_if(bench::standard_workloads(), std::back_inserter(workloads),
                       [&](const bench::Workload& workload) {
                         return device.kind == ChosenDevice::Kind::cuda || workload.batch < workload.rows;
                       });
  return workloads;
}

ChosenDevice best_device(const BenchArguments& arguments) {
  const ChosenDevice device = choose_device(arguments.execution, kLongTraining);
  if (!arguments.style.quiet)
    fmt::print(stderr, "Timing on {}; the columns are peer,workload,job,microseconds\n", device.name());
  return device;
}

void run_networks(const BenchArguments& arguments) {
  ChosenDevice device = best_device(arguments);
  std::vector precisions{device.precision};
  if (arguments.execution.precision == Precision::automatic && device.precision != Precision::fp32) {
    precisions.push_back(Precision::fp32);
  }
  Results results(arguments.style.json);
  for (const bench::Workload& workload : workloads_for(arguments, device)) {
    const bench::SyntheticData data(workload);
    for (const Precision precision : precisions) {
      device.precision = precision;
      bench::NetworkBenchmark benchmark(workload, data, device, arguments.ablation);
      results.measure(fmt::format("sprintnn-{}", name_of(precision)), workload, benchmark);
    }
  }
  results.finish(device);
}

void run_schedules(const BenchArguments& arguments) {
  using enum Schedule;
  ChosenDevice device = best_device(arguments);
  const std::vector schedules = device.schedule == automatic
                                    ? std::vector{sequential, graph, tiles, fused, automatic}
                                    : std::vector{device.schedule};
  Results results(arguments.style.json);
  for (const bench::Workload& workload : workloads_for(arguments, device)) {
    const bench::SyntheticData data(workload);
    for (const Schedule schedule : schedules) {
      device.schedule = schedule;
      bench::NetworkBenchmark benchmark(workload, data, device, arguments.ablation);
      if (schedule == automatic || benchmark.engine().plan().schedule == schedule) {
        results.measure(std::string(name_of(schedule)), workload, benchmark);
      } else if (!arguments.style.quiet) {
        fmt::print(stderr, "{} cannot run {} on {}\n", workload.name, name_of(schedule), device.name());
      }
    }
  }
  results.finish(device);
}

Command workload_command(std::string name, std::string summary, std::string examples,
                         void (*run)(const BenchArguments&)) {
  const auto arguments = std::make_shared<BenchArguments>();
  const auto add_workload = [arguments](const std::string& text) {
    arguments->workloads.push_back(bench::find_workload(text));
  };
  Command command{
      .name = std::move(name),
      .summary = std::move(summary),
      .examples = std::move(examples),
      .flags = {{.names = "WORKLOAD",
                 .value = "NAME",
                 .help = "table, recipe, mnist, field64, field128, wide, or widths@batch",
                 .set = add_workload,
                 .repeats = true},
                toggle("--no-affinity", "Keep each task away from the worker that holds its input",
                       arguments->ablation.affinity, false),
                toggle("--no-write-policies", "Store every tensor the ordinary way",
                       arguments->ablation.write_policies, false)},
      .run = [arguments, run] { run(*arguments); }};
  add_execution_flags(command, arguments->execution);
  add_style_flags(command, arguments->style);
  return command;
}

}  // namespace

Command bench_command() {
  return {
      .name = "bench",
      .summary = "Measure speed on this machine",
      .subcommands = {
          workload_command(
              "networks", "Time a training step and a prediction of the standard networks",
              "  sprintnn bench networks\n  sprintnn bench networks table 64-200-200-10@1000 --device cpu",
              run_networks),
          workload_command("schedules", "Time the same under each schedule, and under auto",
                           "  sprintnn bench schedules recipe field64", run_schedules)}};
}

}  // namespace sprintnn::cli
