#include <nlohmann/json.hpp>

#include "bench/network_benchmark.hpp"
#include "cli/common.hpp"
#include "core/atomic_file.hpp"
#include "onnx/onnx_file.hpp"
#include "report/plan_report.hpp"
#include "report/plan_text.hpp"
#include "train/division.hpp"
#include "train/table_sharding.hpp"

namespace sprintnn::cli {
namespace {

struct PlanArguments {
  std::filesystem::path model;
  std::string workload;
  std::optional<int> batch;
  int ranks = 1;
  std::filesystem::path report;
  std::filesystem::path dot;
  Execution execution;
  OutputStyle style;
};

bench::Workload workload_for(const PlanArguments& arguments) {
  if (arguments.model.empty() == arguments.workload.empty())
    fail<OptionError>("give a model or --workload, and not both");
  if (arguments.batch.value_or(1) < 1) fail<OptionError>("--batch must be above 0");
  if (arguments.model.empty()) {
    const bench::Workload named = bench::find_workload(arguments.workload);
    return arguments.batch ? bench::make_workload(named.name, named.network, *arguments.batch, named.classify)
                           : named;
  }
  FittedModel model = read_any_model(arguments.model);
  return bench::make_workload(arguments.model.filename().string(), std::move(model.members.front().network),
                              arguments.batch.value_or(256),
                              model.targets.task() == Task::classify && model.targets.link != Link::sigmoid);
}

std::string measure_schedules(const bench::Workload& workload, const bench::SyntheticData& data,
                              ChosenDevice device, Schedule chosen) {
  std::vector<report::MeasuredSchedule> measured;
  for (const Schedule schedule : {Schedule::sequential, Schedule::graph, Schedule::tiles, Schedule::fused}) {
    device.schedule = schedule;
    bench::NetworkBenchmark benchmark(workload, data, device);
    const Engine& engine = benchmark.engine();
    if (engine.plan().schedule == schedule)
      measured.push_back({engine.plan(), engine.notes(), benchmark.time_training(), benchmark.trace()});
  }
  std::string description = device.name();
  for (const DeviceInfo& info : list_devices()) {
    if (info.name == device.name())
      description += fmt::format(" ({}) in {}", info.description, name_of(device.precision));
  }
  return report::plan_report(fmt::format("{} at batch {}", workload.name, workload.batch), description,
                             measured, chosen);
}

void run(const PlanArguments& arguments) {
  for (const std::filesystem::path& output : {arguments.report, arguments.dot}) {
    if (!output.empty()) check_output(output, {arguments.model});
  }
  const bench::Workload workload = workload_for(arguments);
  if (arguments.ranks < 1 || (arguments.ranks > 1 && !arguments.report.empty()))
    fail<OptionError>("--ranks must be above 0, and --report measures one rank alone");
  PlannedRanks ranks(arguments.ranks);
  JobSize size = long_training(missing_on_gpu(workload.network));
  size.ranks = arguments.ranks > 1 ? &ranks : nullptr;
  ChosenDevice device = choose_device(arguments.execution, size);
  device.shards = shard_tables_evenly(workload.network, workload.batch, device);
  const bench::SyntheticData data(workload);
  Schedule chosen{};
  {
    const bench::NetworkBenchmark benchmark(workload, data, device);
    const Engine& engine = benchmark.engine();
    chosen = engine.plan().schedule;
    std::vector<std::string> notes = engine.notes();
    if (arguments.ranks > 1)
      notes.push_back(describe_data_parallel(workload.network, workload.batch, device) + ".");
    for (const ShardedTable& table : device.shards->tables) notes.push_back(describe_shards(table) + ".");
    if (arguments.style.json) {
      Json object{
          {"device", device.name()}, {"precision", name_of(device.precision)}, {"batch", workload.batch}};
      object.update(report::plan_as_json(engine.plan(), notes));
      print_json(object);
    } else {
      fmt::print("A training step of {} at batch {}, on {} in {}.\n{}", workload.name, workload.batch,
                 device.name(), name_of(device.precision), report::plan_as_text(engine.plan(), notes));
    }
    if (!arguments.dot.empty()) write_file(arguments.dot, report::plan_as_dot(engine.plan()));
  }
  if (!arguments.report.empty())
    write_file(arguments.report, measure_schedules(workload, data, device, chosen));
}

}  // namespace

Command plan_command() {
  const auto arguments = std::make_shared<PlanArguments>();
  Command command{
      .name = "plan",
      .summary = "Show how a training step is scheduled, and where its tensors live",
      .examples =
          "  sprintnn plan model.safetensors\n  sprintnn plan --workload recipe --report plan.html --dot "
          "plan.dot",
      .flags = {option("MODEL", "FILE", "A model whose network to plan", arguments->model),
                option("--workload", "NAME", "A workload of 'sprintnn bench' instead", arguments->workload),
                option("--batch", "N", "Rows in a step (default: the workload's, or 256)", arguments->batch),
                option("--ranks", "N", "Plan one of this many processes that share each batch",
                       arguments->ranks),
                option("--report", "FILE", "Measure every schedule, and write their timelines as HTML",
                       arguments->report),
                option("--dot", "FILE", "Write the kernel graph for Graphviz", arguments->dot)},
      .run = [arguments] { run(*arguments); }};
  add_execution_flags(command, arguments->execution);
  add_style_flags(command, arguments->style);
  return command;
}

}  // namespace sprintnn::cli
