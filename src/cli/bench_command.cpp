#include <cstdio>
#include <nlohmann/json.hpp>

#include "bench/network_benchmark.hpp"
#include "cli/common.hpp"

namespace sprintnn::cli {
namespace {

struct Arguments {
  std::vector<bench::Workload> workloads;
  Execution execution;
  OutputStyle style;
};

/// Prints lines as they come, or collects them for JSON.
class Results {
 public:
  explicit Results(bool json) : json_(json) {}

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
std::vector<bench::Workload> workloads_for(const Arguments& arguments, const ChosenDevice& device) {
  std::vector<bench::Workload> workloads = arguments.workloads;
  if (!workloads.empty()) return workloads;
  std::ranges::copy_if(bench::standard_workloads(), std::back_inserter(workloads),
                       [&](const bench::Workload& workload) {
                         return device.kind == ChosenDevice::Kind::cuda || workload.batch < workload.rows;
                       });
  return workloads;
}

ChosenDevice best_device(const Arguments& arguments) {
  const ChosenDevice device = choose_device(arguments.execution, {.training = true, .multiply_adds = 1e18});
  if (!arguments.style.quiet)
    fmt::print(stderr, "Timing on {}; the columns are peer,workload,job,microseconds\n", device.name());
  return device;
}

void run_networks(const Arguments& arguments) {
  ChosenDevice device = best_device(arguments);
  std::vector precisions{device.precision};
  if (arguments.execution.precision == Precision::automatic && device.precision != Precision::fp32) {
    precisions.push_back(Precision::fp32);
  }
  Results results(arguments.style.json);
  for (const bench::Workload& workload : workloads_for(arguments, device)) {
    for (const Precision precision : precisions) {
      device.precision = precision;
      const bench::NetworkTimes times = bench::time_network(workload, device);
      const std::string peer = fmt::format("sprintnn-{}", name_of(precision));
      results.add(peer, workload.name, "train", times.train_microseconds);
      results.add(peer, workload.name, "infer", times.infer_microseconds);
    }
  }
  results.finish(device);
}

Command workload_command(std::string name, std::string summary, std::string examples,
                         void (*run)(const Arguments&)) {
  const auto arguments = std::make_shared<Arguments>();
  const auto add_workload = [arguments](const std::string& text) {
    arguments->workloads.push_back(bench::find_workload(text));
  };
  Command command{.name = std::move(name),
                  .summary = std::move(summary),
                  .examples = std::move(examples),
                  .flags = {{.names = "WORKLOAD",
                             .value = "NAME",
                             .help = "table, recipe, mnist, field64, field128, wide, or widths@batch",
                             .set = add_workload,
                             .repeats = true}},
                  .run = [arguments, run] { run(*arguments); }};
  add_execution_flags(command, arguments->execution);
  add_style_flags(command, arguments->style);
  return command;
}

}  // namespace

Command bench_command() {
  return {.name = "bench",
          .summary = "Measure speed on this machine",
          .subcommands = {workload_command(
              "networks", "Time a training step and a prediction of the standard networks",
              "  sprintnn bench networks\n  sprintnn bench networks table 64-200-200-10@1000 --device cpu",
              run_networks)}};
}

}  // namespace sprintnn::cli
