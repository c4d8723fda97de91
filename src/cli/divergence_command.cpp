#include <nlohmann/json.hpp>

#include "cli/common.hpp"
#include "core/atomic_file.hpp"
#include "formats/trace/trace_file.hpp"
#include "tools/report/divergence_report.hpp"
#include "tools/report/divergence_text.hpp"
#include "train/gather_sites.hpp"
#include "train/settings.hpp"

namespace sprintnn::cli {
namespace {

constexpr int kMostShardedRanks = 1024;

struct DivergenceArguments {
  std::filesystem::path file;
  std::filesystem::path against;
  double alpha = 1e-3;
  std::filesystem::path report;
  LoadOptions load;
  TrainOptions train;
  std::optional<int> ranks;
  OutputStyle style;
};

struct DivergenceResult {
  std::string introduction;
  divergence::Analysis analysis;
};

DivergenceResult study_trace(const Trace& trace, const DivergenceArguments& arguments) {
  if (!arguments.load.target.empty() || !arguments.load.labels.empty() || !arguments.load.weight.empty() ||
      arguments.train.batch || arguments.train.epochs || arguments.ranks) {
    fail<OptionError>(
        "{} is a trace; --target, --labels, --weight, --batch, --epochs and --ranks are for data",
        arguments.file.string());
  }
  const std::string introduction = fmt::format("{}: an {} trace", arguments.file.string(), trace.format);
  if (arguments.against.empty())
    return {introduction + '.', divergence::analyse_trace(trace.profile, trace.profile, arguments.alpha)};
  const std::optional<Trace> reference = read_trace(arguments.against);
  if (!reference) {
    fail<DataError>(
        "{}: it is not a trace; give --against a .traceg, a kernelslist.g or the output of mem_trace",
        arguments.against.string());
  }
  return {fmt::format("{}, tested against thresholds from {}.", introduction, arguments.against.string()),
          divergence::analyse_trace(trace.profile, reference->profile, arguments.alpha)};
}

Dataset load_for_divergence(const DivergenceArguments& arguments) {
  if (!arguments.against.empty())
    fail<DataError>("{}: it is not a trace, and --against compares two traces", arguments.file.string());
  // Looking for a trace has used up the start of a pipe.
  if (!std::filesystem::is_regular_file(arguments.file))
    fail<DataError>("{}: it is not a trace; to analyse data, save it to a file first",
                    arguments.file.string());
  try {
    return Dataset::load(arguments.file, arguments.load);
  } catch (const DataError& error) {
    fail<DataError>("{} (it was read as data, since it does not start like an Accel-Sim or NVBit trace)",
                    error.what());
  }
}

DivergenceResult study_data(const DivergenceArguments& arguments) {
  TrainingGather gather = training_gather(load_for_divergence(arguments), arguments.train);
  gather.usage.alpha = arguments.alpha;
  const Index batches = std::ssize(gather.sites.front().draws) / gather.usage.batch;
  return {fmt::format("{}: what a GPU would gather in the first {} of {} training steps, at batch {}.",
                      arguments.file.string(), batches, gather.usage.steps, gather.usage.batch),
          divergence::analyse_gather(gather.sites, gather.usage, arguments.ranks.value_or(1))};
}

void run_divergence(const DivergenceArguments& arguments) {
  if (!(arguments.alpha > 0 && arguments.alpha < 1))
    fail<OptionError>("--alpha must be above 0 and below 1, not {}", arguments.alpha);
  if (const int ranks = arguments.ranks.value_or(1); ranks < 1 || ranks > kMostShardedRanks)
    fail<OptionError>("--ranks must be from 1 to {}, not {}", kMostShardedRanks, ranks);
  check_options(arguments.train);
  if (!arguments.report.empty())
    check_output(arguments.report, {arguments.file, arguments.against, arguments.load.labels});

  const std::optional<Trace> trace = read_trace(arguments.file);
  const auto [introduction, analysis] = trace ? study_trace(*trace, arguments) : study_data(arguments);
  if (arguments.style.json) {
    print_json(report::divergence_as_json(analysis));
  } else {
    print_out("{}\n\n{}", introduction, report::divergence_as_text(analysis));
  }
  if (!arguments.report.empty()) {
    const std::string title = "Memory divergence of " + arguments.file.filename().string();
    write_file(arguments.report, report::divergence_report(title, introduction, analysis));
  }
}

}  // namespace

Command divergence_command() {
  const auto arguments = std::make_shared<DivergenceArguments>();
  Command command{
      .name = "divergence",
      .summary = "Find wasted memory traffic in a GPU trace, or in training on some data",
      .examples =
          "  sprintnn divergence kernel-1.traceg\n"
          "  sprintnn divergence new.traceg.gz --against old.traceg.gz --report divergence.html\n"
          "  sprintnn divergence clicks.csv --target clicked --batch 4096 --ranks 8",
      .flags = {required(option("FILE", "FILE",
                                "A .traceg, a kernelslist.g, NVBit's mem_trace output, or a data file",
                                arguments->file)),
                option("--against", "TRACE", "Take the thresholds from this trace", arguments->against),
                option("--alpha", "P",
                       "A window's false-alarm rate, and a step's overflow rate (default: 0.001)",
                       arguments->alpha),
                option("--report", "FILE", "Draw rate functions, tails and flagged windows as HTML",
                       arguments->report),
                option("--target", "COLUMN", "For data: as for train", arguments->load.target),
                option("--labels", "FILE", "For data: as for train", arguments->load.labels),
                option("--weight", "COLUMN", "For data: as for train", arguments->load.weight),
                option("--batch", "N", "For data: as for train", arguments->train.batch),
                option("--epochs", "N", "For data: as for train", arguments->train.epochs),
                option("--ranks", "N", "For data: shard the embeddings over N devices", arguments->ranks)},
      .run = [arguments] { run_divergence(*arguments); }};
  add_style_flags(command, arguments->style);
  return command;
}

}  // namespace sprintnn::cli
