#include "sprintnn/field.hpp"

#include <nlohmann/json.hpp>

#include "cli/common.hpp"
#include "cli/interruption.hpp"
#include "cli/progress_line.hpp"

namespace sprintnn::cli {
namespace {

struct FieldArguments {
  std::filesystem::path data;
  std::filesystem::path output;
  std::filesystem::path report;
  FieldOptions options;
  OutputStyle style;
};

FieldResult fit_with_progress(const FieldArguments& arguments) {
  FieldOptions options = arguments.options;
  options.report = !arguments.report.empty();
  options.stop = &catch_interruptions();
  if (arguments.style.quiet) return fit_field(arguments.data, options);
  ProgressLine line;
  options.on_progress = [&](const FieldProgress& progress) {
    line.show(10LL * progress.steps_done / progress.steps,
              fmt::format("Step {}/{}: PSNR {:.2f} dB", progress.steps_done, progress.steps, progress.psnr));
  };
  return fit_field(arguments.data, options);
}

void run(const FieldArguments& arguments) {
  check_outputs({arguments.output, arguments.report}, {arguments.data});
  const FieldResult result = fit_with_progress(arguments);
  save_model(result.model, arguments.output, result.report, arguments.report);
  if (!result.gpu_passed_over.empty())
    print_note(fmt::format("The GPU was not used: {}.", result.gpu_passed_over), arguments.style);
  const Json model = Json::parse(result.model.describe());
  if (arguments.style.json) {
    return print_json({{"psnr", result.psnr},
                       {"steps", result.steps},
                       {"seconds", result.seconds},
                       {"batch", result.batch},
                       {"size", model["size"]},
                       {"targets", model["targets"]},
                       {"network", result.network},
                       {"parameters", model["parameters"]},
                       {"device", result.device},
                       {"precision", name_of(result.precision)},
                       {"stopped", result.stopped},
                       {"model", arguments.output.string()}});
  }
  print_out("{} {} cells of {} in {} of {}, in {:.1f} s on {}: PSNR {:.2f} dB\n",
            result.stopped ? "Stopped fitting" : "Fitted", model["size"].get<std::string>(),
            count_of(std::ssize(model["targets"]), "channel"), count_of(result.steps, "step"), result.batch,
            result.seconds, result.device, result.psnr);
  print_out("Saved {}, with {} parameters: {}\n", arguments.output.string(), model["parameters"].dump(),
            result.network);
}

}  // namespace

Command field_command() {
  const auto arguments = std::make_shared<FieldArguments>();
  FieldOptions& options = arguments->options;
  Command command{
      .name = "field",
      .summary = "Fit a picture or a volume as a function of its coordinates",
      .examples =
          "  sprintnn field photo.jpg -o photo.safetensors --report photo.html\n"
          "  sprintnn field volume.npy -o volume.safetensors --steps 5000",
      .flags = {required(option("DATA", "FILE", "A PNG or JPEG file, or a .npy array of 2 or 3 axes",
                                arguments->data)),
                required(option("-o,--output", "MODEL", "Where to save the model", arguments->output)),
                option("--steps", "N", "Steps of the optimiser (default: 2000, and more for large data)",
                       options.steps),
                option("--batch", "N", "Cells in a step (default: 262144 on a GPU, 16384 on the CPU)",
                       options.batch),
                option("--network", "LAYERS", "As for train (default: a hash grid that suits the size)",
                       options.network),
                option("--lr", "RATE", "The peak learning rate (default: by the network's encoding)",
                       options.learning_rate),
                option("--seed", "N", "Decides the starting weights and the cells' order (default: 0)",
                       options.seed),
                option("--report", "FILE", "Write an HTML page with the original, the fit and the error",
                       arguments->report)},
      .run = [arguments] { run(*arguments); }};
  add_execution_flags(command, options.execution);
  add_style_flags(command, arguments->style);
  return command;
}

}  // namespace sprintnn::cli
