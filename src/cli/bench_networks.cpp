// The benchmarks of the standard networks.
#include <cstdio>
#include <nlohmann/json.hpp>

#include "cli/bench_commands.hpp"
#include "tools/bench/equation_benchmark.hpp"
#include "tools/bench/network_benchmark.hpp"

namespace sprintnn::cli {
namespace {

struct BenchArguments {
  std::vector<bench::Workload> workloads;
  std::vector<bench::EquationWorkload> equations;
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
    print_out("{},{},{},{:.2f}\n", peer, workload, job, microseconds);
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
  constexpr Index kMostOnCpu = 4096;
  std::vector<bench::Workload> workloads = arguments.workloads;
  if (!workloads.empty() || !arguments.equations.empty()) return workloads;
  std::ranges::copy_if(bench::standard_workloads(), std::back_inserter(workloads),
                       [&](const bench::Workload& workload) {
                         return device.kind == ChosenDevice::Kind::cuda || workload.batch <= kMostOnCpu;
                       });
  return workloads;
}

ChosenDevice best_device(const BenchArguments& arguments) {
  const ChosenDevice device = choose_device(arguments.execution, kLongTraining);
  if (!arguments.style.quiet)
    print_err("Timing on {}; the columns are peer,workload,job,microseconds\n", device.name());
  return device;
}

/// A way to run each workload, and its name in the results.
struct Variant {
  std::string peer;
  ChosenDevice device;
  bool needs_its_schedule = false;
};
using VariantLister = std::vector<Variant> (*)(const BenchArguments&, ChosenDevice);

std::vector<Variant> each_precision(const BenchArguments& arguments, ChosenDevice device) {
  std::vector<Variant> variants{{fmt::format("sprintnn-{}", name_of(device.precision)), device}};
  if (arguments.execution.precision == Precision::automatic && device.precision != Precision::fp32) {
    device.precision = Precision::fp32;
    variants.push_back({"sprintnn-fp32", device});
  }
  return variants;
}

std::vector<Variant> each_schedule(const BenchArguments& arguments, ChosenDevice device) {
  using enum Schedule;
  std::vector<Variant> variants;
  for (const Schedule schedule : {sequential, graph, tiles, fused, automatic}) {
    if (arguments.execution.schedule != automatic && arguments.execution.schedule != schedule) continue;
    device.schedule = schedule;
    variants.push_back({std::string(name_of(schedule)), device, schedule != automatic});
  }
  return variants;
}

void run(const BenchArguments& arguments, VariantLister list_variants) {
  const ChosenDevice device = best_device(arguments);
  Results results(arguments.style.json);
  for (const bench::Workload& workload : workloads_for(arguments, device)) {
    const bench::SyntheticData data(workload);
    for (const Variant& variant : list_variants(arguments, device)) {
      if (workload.members > 1) {
        if (!variant.needs_its_schedule || variant.device.schedule == Schedule::fused)
          results.add(variant.peer, workload.name, "train",
                      bench::time_members(workload, data, variant.device));
        continue;
      }
      bench::NetworkBenchmark benchmark(workload, data, variant.device, arguments.ablation);
      if (!variant.needs_its_schedule || benchmark.engine().plan().schedule == variant.device.schedule) {
        results.measure(variant.peer, workload, benchmark);
      } else if (!arguments.style.quiet) {
        print_err("{} cannot run {} on {}\n", workload.name, variant.peer, device.name());
      }
    }
  }
  for (const bench::EquationWorkload& workload : arguments.equations) {
    results.add(device.kind == ChosenDevice::Kind::cuda ? "sprintnn-fp32" : "sprintnn-fp64",
                std::string(workload.name), "train",
                bench::time_adam_step(workload, {.device = device.name(), .threads = device.threads}));
  }
  results.finish(device);
}

Command workload_command(std::string name, std::string summary, std::string examples,
                         VariantLister list_variants) {
  const auto arguments = std::make_shared<BenchArguments>();
  const auto add_workload = [arguments](const std::string& text) {
    if (const auto* equation = bench::find_equation_workload(text))
      return arguments->equations.push_back(*equation);
    arguments->workloads.push_back(bench::find_workload(text));
  };
  Command command{
      .name = std::move(name),
      .summary = std::move(summary),
      .examples = std::move(examples),
      .flags = {{.names = "WORKLOAD",
                 .value = "NAME",
                 .help = "table, recipe, mnist, field64, field128, wide, digits, colour, picture15, "
                         "picture19, volume19, picture15-small, burgers20, burgers64, or widths@batch; "
                         "table-x128 is 128 members",
                 .set = add_workload,
                 .repeats = true},
                toggle("--affinity", "Give each task to the worker that holds its input (default on the CPU)",
                       arguments->ablation.affinity),
                toggle("--no-affinity", "Keep each task away from that worker (default on a GPU)",
                       arguments->ablation.affinity, false),
                toggle("--write-policies", "On a GPU, tell the cache which tensors not to keep",
                       arguments->ablation.write_policies),
                toggle("--no-write-policies", "Store every tensor the ordinary way (default)",
                       arguments->ablation.write_policies, false)},
      .run = [arguments, list_variants] { run(*arguments, list_variants); }};
  add_execution_flags(command, arguments->execution);
  add_style_flags(command, arguments->style);
  return command;
}

}  // namespace

Command bench_networks_command() {
  return workload_command(
      "networks", "Time a training step and a prediction of the standard networks",
      "  sprintnn bench networks\n  sprintnn bench networks table 64-200-200-10@1000 --device cpu",
      each_precision);
}

Command bench_schedules_command() {
  return workload_command("schedules", "Time the standard networks under each schedule, and under auto",
                          "  sprintnn bench schedules recipe field64", each_schedule);
}

}  // namespace sprintnn::cli
