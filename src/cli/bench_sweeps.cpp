// The benchmarks that sweep over sizes, and leave a folder of results and charts.
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "cli/bench_commands.hpp"
#include "cli/matrix_common.hpp"
#include "core/stopwatch.hpp"
#include "devices/devices.hpp"
#include "tools/report/matrix_report.hpp"
#include "tools/report/scaling_report.hpp"

namespace sprintnn::cli {
namespace {

struct SweepArguments {
  std::filesystem::path folder;
  int threads = 0;
  OutputStyle style = {};
};

struct MatricesArguments : SweepArguments {
  Index least = 0;
  Index most = 0;
  Index step = 0;
  Index batch = 1;
  std::vector<std::string> only = {};
  MatrixType type = MatrixType::float32;
  bool split = false;
  double budget = bench::MatrixSweep().budget;
};

struct ScalingArguments : SweepArguments {
  bench::ScalingSweep sweep = {};
};

/// Keeps the folder up to date while a sweep runs, so that an interruption loses no finished row.
class SweepFolder {
 public:
  SweepFolder(const SweepArguments& arguments, double budget, std::function<report::SweepPage()> page)
      : arguments_(arguments), page_(std::move(page)) {
    if (!(budget > 0)) fail<OptionError>("the budget must be a positive number of seconds, not {}", budget);
    std::error_code error;
    std::filesystem::create_directories(arguments.folder, error);
    if (error)
      fail<FileError>("{}: cannot create the folder: {}; choose another", arguments.folder.string(),
                      error.message());
    check_output(arguments.folder / "results.csv", {});
  }

  void add_row(const std::string& progress) {
    constexpr double kSecondsBetweenPages = 2;
    const report::SweepPage page = page_();
    report::write_sweep_results(arguments_.folder, page.results);
    if (!since_page_ || since_page_->seconds() > kSecondsBetweenPages) {
      report::write_sweep_page(arguments_.folder, page);
      since_page_.emplace();
    }
    if (!arguments_.style.quiet) print_err("{}\n", progress);
  }

  static void tell(const std::string& message) { print_err("{}\n", message); }

  void finish() const {
    const report::SweepPage page = page_();
    report::write_sweep_results(arguments_.folder, page.results);
    report::write_sweep_page(arguments_.folder, page);
    const std::string path = (arguments_.folder / "report.html").string();
    if (arguments_.style.json) {
      print_json({{"report", path}, {"results", as_json(page.results)}, {"skipped", page.skips}});
      return;
    }
    // The first section is the method.
    for (const report::SweepSection& section : std::span(page.sections).subspan(1)) {
      if (!section.paragraphs.empty())
        print_out("{}:\n  {}\n", section.heading, fmt::join(section.paragraphs, "\n  "));
    }
    if (!arguments_.style.quiet) print_err("Wrote {}, with results.csv and the charts beside it\n", path);
  }

 private:
  static Json as_json(const report::TextTable& table) {
    Json rows = Json::array();
    for (const auto& cells : std::span(table).subspan(1)) {
      Json& row = rows.emplace_back();
      for (std::size_t i = 0; i < cells.size(); ++i)
        row[table.front()[i]] = parse_number(cells[i]) ? Json::parse(cells[i]) : Json(cells[i]);
    }
    return rows;
  }

  const SweepArguments& arguments_;
  std::function<report::SweepPage()> page_;
  std::optional<Stopwatch> since_page_;
};

int sweep_threads(const SweepArguments& arguments) {
  return choose_device({.device = "cpu", .threads = arguments.threads}, {}).threads;
}

bench::MatrixSweep matrix_sweep(const MatricesArguments& arguments) {
  constexpr Index kLargestSize = 32768;
  if (arguments.least < 1 || arguments.most < arguments.least || arguments.most > kLargestSize ||
      arguments.step < 1)
    fail<OptionError>("sizes must rise from MIN to MAX, between 1 and {}, by a STEP of 1 or more",
                      kLargestSize);
  if (const Index most = kLargestSize * kLargestSize / (arguments.most * arguments.most);
      arguments.batch < 1 || arguments.batch > most)
    fail<OptionError>("up to size {}, the batch must be from 1 to {}", arguments.most, most);
  bench::MatrixSweep sweep{.sizes = {},
                           .contenders = {},
                           .batch = arguments.batch,
                           .float64 = arguments.type == MatrixType::float64,
                           .threads = sweep_threads(arguments),
                           .budget = arguments.budget};
  for (Index size = arguments.least; size <= arguments.most; size += std::min(arguments.step, kLargestSize))
    sweep.sizes.push_back(size);
  for (const std::string& name : arguments.only) {
    if (std::ranges::count(bench::kContenderNames, name) == 0)
      fail<OptionError>("there is no implementation {}; use {}", in_quotes(name),
                        fmt::join(bench::kContenderNames, ", "));
  }
  for (const std::string_view name : bench::kContenderNames) {
    if (arguments.only.empty() || std::ranges::count(arguments.only, name) > 0)
      sweep.contenders.emplace_back(name);
  }
  return sweep;
}

void run(const MatricesArguments& arguments) {
  const bench::MatrixSweep sweep = matrix_sweep(arguments);
  bench::MatrixResults results{.on_message = SweepFolder::tell};
  SweepFolder folder(arguments, sweep.budget, [&] { return report::matrix_page(sweep, results); });
  results.on_row = [&](const bench::MatrixTiming& row) {
    if (arguments.split) report::write_split_files(arguments.folder, results, row);
    folder.add_row(
        fmt::format("{:<8} {:>5} {:<8} {:>9.3g} s, spread {:>3.0f}% {:>8.1f} GFLOP/s, error {:.1e}",
                    operation_name(row.operation), row.size, row.contender, row.seconds.total(),
                    100 * row.spread, row.gigaflops(), row.error));
  };
  bench::sweep_matrices(sweep, results);
  folder.finish();
}

void run(const ScalingArguments& arguments) {
  bench::ScalingSweep sweep = arguments.sweep;
  sweep.threads = sweep_threads(arguments);
  for (const std::vector<int>* sizes : {&sweep.widths, &sweep.batches}) {
    if (std::ranges::any_of(*sizes, [](int size) { return size < 1; }))
      fail<OptionError>("widths and batches must be 1 or more");
  }
  bench::ScalingResults results{.on_message = SweepFolder::tell};
  SweepFolder folder(arguments, sweep.budget, [&] { return report::scaling_page(sweep, results); });
  results.on_row = [&](const bench::ScalingTiming& row) {
    folder.add_row(fmt::format("{:<7} width {:>4}, batch {:>5}, {:<9} {:>9.3g} s {:>8.1f} GFLOP/s{}", row.job,
                               row.width, row.batch, row.implementation, row.seconds, row.gigaflops(),
                               row.extrapolated ? ", extrapolated" : ""));
  };
  bench::sweep_scaling(sweep, results);
  folder.finish();
}

void add_sweep_flags(Command& command, SweepArguments& arguments) {
  arguments.folder = "bench-" + command.name;
  command.add(
      {option("--out", "DIR", fmt::format("Where the results go (default: {})", arguments.folder.string()),
              arguments.folder),
       threads_flag(arguments.threads)});
  add_style_flags(command, arguments.style);
}

}  // namespace

Command bench_matrices_command() {
  const auto arguments = std::make_shared<MatricesArguments>();
  Command command{
      .name = "matrices",
      .summary = "Compare implementations of multiply and invert over square sizes",
      .examples =
          "  sprintnn bench matrices 100 1400 100\n"
          "  sprintnn bench matrices 500 4000 500 --only cpu,openblas --dtype float64\n"
          "  sprintnn bench matrices 8 32 8 --only cuda,cublas --batch 65536",
      .flags = {required(option("MIN", "N", "The first size", arguments->least)),
                required(option("MAX", "N", "The largest size", arguments->most)),
                required(option("STEP", "N", "How much larger each size is than the last", arguments->step)),
                option("--only", "NAME,...",
                       fmt::format("Some of {}", fmt::join(bench::kContenderNames, ", ")), arguments->only),
                option("--batch", "N", "Matrices in each call (default: 1)", arguments->batch),
                type_flag("float32 (the default) or float64", arguments->type),
                option("--budget", "SECONDS",
                       fmt::format("Skip runs longer than this (default: {})", arguments->budget),
                       arguments->budget),
                toggle("--split-csv", "Also write a file of 'size seconds' lines for each curve",
                       arguments->split)},
      .run = [arguments] { run(*arguments); }};
  add_sweep_flags(command, *arguments);
  return command;
}

Command bench_scaling_command() {
  const auto arguments = std::make_shared<ScalingArguments>();
  bench::ScalingSweep& sweep = arguments->sweep;
  Command command{
      .name = "scaling",
      .summary = "Compare the devices on a network as its width and batch grow",
      .examples = "  sprintnn bench scaling\n  sprintnn bench scaling --widths 100,1000 --batches none",
      .flags = {option("--widths", "N,...",
                       fmt::format("At a batch of {} (default: {})", bench::kUsualBatch,
                                   fmt::join(sweep.widths, ",")),
                       sweep.widths),
                option("--batches", "N,...",
                       fmt::format("At a width of {} (default: {})", bench::kUsualWidth,
                                   fmt::join(sweep.batches, ",")),
                       sweep.batches),
                option("--budget", "SECONDS",
                       fmt::format("Extrapolate steps longer than this (default: {})", sweep.budget),
                       sweep.budget)},
      .run = [arguments] { run(*arguments); }};
  add_sweep_flags(command, *arguments);
  return command;
}

}  // namespace sprintnn::cli
