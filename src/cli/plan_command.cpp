#include <nlohmann/json.hpp>

#include "cli/common.hpp"
#include "core/atomic_file.hpp"
#include "formats/any_model.hpp"
#include "net/description.hpp"
#include "tools/bench/network_benchmark.hpp"
#include "tools/report/grid_mapping_text.hpp"
#include "tools/report/mapping_text.hpp"
#include "tools/report/plan_report.hpp"
#include "tools/report/plan_text.hpp"
#include "train/division.hpp"
#include "train/gather_sites.hpp"
#include "train/settings.hpp"
#include "train/table_sharding.hpp"

namespace sprintnn::cli {
namespace {

struct PlanArguments {
  std::filesystem::path model;
  std::string workload;
  std::filesystem::path data;
  LoadOptions load;
  std::string network;
  std::optional<int> batch;
  std::optional<int> epochs;
  int ranks = 1;
  std::filesystem::path report;
  std::filesystem::path dot;
  Execution execution;
  OutputStyle style;
};

/// The step to plan, and what a GPU would gather in it.
struct PlanSubject {
  bench::Workload workload;
  divergence::Usage usage;
  std::vector<divergence::GatherSite> sites;
  std::vector<std::string> embedded_columns = {};
  /// For a hash grid.
  divergence::PointSample points = divergence::uniform_points();
};

PlanSubject subject_from_data(const PlanArguments& arguments) {
  TrainOptions options;
  options.network = arguments.network;
  options.batch = arguments.batch;
  options.epochs = arguments.epochs;
  check_options(options);
  TrainingGather gather = training_gather(Dataset::load(arguments.data, arguments.load), options);
  return {bench::make_workload(arguments.data.filename().string(), gather.network, gather.usage.batch,
                               gather.classifies && gather.network.outputs() > 1),
          gather.usage, std::move(gather.sites), std::move(gather.columns), std::move(gather.points)};
}

/// Without data no category's frequency is known, so the tables are left out.
PlanSubject subject_without_data(bench::Workload workload, const InputMap& map, int epochs) {
  const std::vector<int> classes(workload.classify ? workload.rows : 0);
  const std::vector<float> targets(workload.classify ? 0 : workload.rows * workload.network.outputs());
  const Samples shapes{.rows = workload.rows, .classes = classes, .targets = targets};
  RowOrder order{.count = workload.rows};
  if (workload.rows > workload.batch) order.shuffle = {static_cast<unsigned>(workload.rows), 1};
  const divergence::Usage usage = gather_usage(StepGraphs(workload.network).shapes(), workload.batch,
                                               epochs * ceil_div(workload.rows, workload.batch));
  const divergence::GatherSite site = rows_site(shapes, map, workload.network.embeddings(),
                                                first_rows(shapes, map, order, kRequestsForChoice));
  return {std::move(workload), usage, {site}};
}

PlanSubject subject_for(const PlanArguments& arguments) {
  if (std::ranges::count(
          std::array{arguments.model.empty(), arguments.workload.empty(), arguments.data.empty()}, false) !=
      1)
    fail<OptionError>("give one of a model, --workload and --data");
  if (arguments.batch.value_or(1) < 1) fail<OptionError>("--batch must be above 0");
  if (!arguments.data.empty()) return subject_from_data(arguments);
  if (!arguments.load.target.empty() || !arguments.load.labels.empty() || !arguments.network.empty())
    fail<OptionError>("--target, --labels and --network go with --data");
  const int epochs = arguments.epochs.value_or(20);
  if (epochs < 1) fail<OptionError>("--epochs must be above 0");
  if (arguments.model.empty()) {
    const bench::Workload named = bench::find_workload(arguments.workload);
    return subject_without_data(
        arguments.batch ? bench::make_workload(named.name, named.network, *arguments.batch, named.classify)
                        : named,
        InputMap::identity(named.network.inputs()), epochs);
  }
  FittedModel model = read_any_model(arguments.model);
  PlanSubject subject = subject_without_data(
      bench::make_workload(arguments.model.filename().string(), std::move(model.members.front().network),
                           arguments.batch.value_or(256),
                           model.targets.task() == Task::classify && model.targets.link != Link::sigmoid),
      model.input_map, epochs);
  for (const Embedding& embedding : subject.workload.network.embeddings())
    subject.embedded_columns.push_back(embedded_column(model.schema.header, model.schema.roles, embedding));
  return subject;
}

std::string measure_schedules(const bench::Workload& workload, const bench::SyntheticData& data,
                              ChosenDevice device, Schedule chosen) {
  // One traced step is often disturbed, so the page shows the most typical of several.
  constexpr int kTraces = 15;
  std::vector<report::MeasuredSchedule> measured;
  for (const Schedule schedule : {Schedule::sequential, Schedule::graph, Schedule::tiles, Schedule::fused}) {
    device.schedule = schedule;
    bench::NetworkBenchmark benchmark(workload, data, device);
    const Engine& engine = benchmark.engine();
    if (engine.plan().schedule != schedule) continue;
    report::MeasuredSchedule& entry = measured.emplace_back(
        report::MeasuredSchedule{engine.plan(), engine.notes(), benchmark.time_training(), {}});
    std::array<Timeline, kTraces> traces;
    for (Timeline& trace : traces) trace = benchmark.trace();
    entry.timeline = std::ranges::min(traces, {}, [&](const Timeline& trace) {
      return std::abs(report::length_of(trace) - entry.microseconds);
    });
  }
  std::string description = device.name();
  for (const DeviceInfo& info : list_devices()) {
    if (info.name == device.name())
      description += fmt::format(" ({}) in {}", info.description, name_of(device.precision));
  }
  return report::plan_report({.title = fmt::format("{} at batch {}", workload.name, workload.batch),
                              .layers = describe_layers(workload.network),
                              .device = description,
                              .precision = device.precision},
                             measured, chosen);
}

void run(const PlanArguments& arguments) {
  check_outputs({arguments.report, arguments.dot}, {arguments.model, arguments.data, arguments.load.labels});
  const PlanSubject subject = subject_for(arguments);
  const bench::Workload& workload = subject.workload;
  if (arguments.ranks < 1 || (arguments.ranks > 1 && !arguments.report.empty()))
    fail<OptionError>("--ranks must be above 0, and --report measures one rank alone");
  PlannedRanks ranks(arguments.ranks);
  JobSize size = kLongTraining;
  size.ranks = arguments.ranks > 1 ? &ranks : nullptr;
  ChosenDevice device = choose_device(arguments.execution, size);
  device.shards =
      preview_shards(workload.network, workload.batch, device, subject.embedded_columns, subject.sites);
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
    const GridShape* const grid = workload.network.grid();
    const bool in_fp32 = device.kind == ChosenDevice::Kind::cuda && device.precision == Precision::fp32;
    const divergence::GridMapping levels =
        grid != nullptr
            ? map_grid(*grid, {.batch = workload.batch, .number_bytes = in_fp32 ? 4 : 2}, subject.points)
            : divergence::GridMapping();
    if (arguments.style.json) {
      Json object{
          {"device", device.name()}, {"precision", name_of(device.precision)}, {"batch", workload.batch}};
      object.update(report::plan_as_json(engine.plan(), notes));
      object["mappings"] = report::mappings_as_json(subject.sites, subject.usage);
      if (grid != nullptr) object["grid"] = report::grid_mapping_as_json(*grid, levels);
      print_json(object);
    } else {
      print_out("A training step of {} at batch {}, on {} in {}.\n{}", workload.name, workload.batch,
                device.name(), name_of(device.precision), report::plan_as_text(engine.plan(), notes));
      print_out("\n{}", report::mappings_as_text(subject.sites, subject.usage));
      if (grid != nullptr) print_out("\n{}", report::grid_mapping_as_text(*grid, levels));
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
      .summary =
          "Show how a training step is scheduled, where its tensors live, and how a GPU reads the rows",
      .examples =
          "  sprintnn plan model.safetensors\n  sprintnn plan --workload recipe --report plan.html --dot "
          "plan.dot\n  sprintnn plan --data clicks.csv --target clicked --batch 4096",
      .flags =
          {option("MODEL", "FILE", "A model whose network to plan", arguments->model),
           option("--workload", "NAME", "A workload of 'sprintnn bench' instead", arguments->workload),
           option("--data", "FILE", "The network that 'train' would fit to this data instead",
                  arguments->data),
           option("--target", "COLUMN", "With --data: as for train", arguments->load.target),
           option("--labels", "FILE", "With --data: as for train", arguments->load.labels),
           option("--network", "LAYERS", "With --data: as for train", arguments->network),
           option(
               "--epochs", "N",
               "The run's length, which decides if rearranging the rows pays (default: as for train, or 20)",
               arguments->epochs),
           option("--batch", "N", "Rows in a step (default: the workload's, as for train, or 256)",
                  arguments->batch),
           option("--ranks", "N", "Plan one of this many processes that share each batch", arguments->ranks),
           option("--report", "FILE", "Measure every schedule, and write their timelines as HTML",
                  arguments->report),
           option("--dot", "FILE", "Write the kernel graph for Graphviz", arguments->dot)},
      .run = [arguments] { run(*arguments); }};
  add_execution_flags(command, arguments->execution);
  add_style_flags(command, arguments->style);
  return command;
}

}  // namespace sprintnn::cli
