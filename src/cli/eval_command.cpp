#include <nlohmann/json.hpp>

#include "cli/common.hpp"
#include "cli/decision_flags.hpp"
#include "formats/html/class_figures.hpp"
#include "sprintnn/model.hpp"

namespace sprintnn::cli {
namespace {

struct EvalArguments {
  std::filesystem::path model;
  std::filesystem::path data;
  DecisionFlags decisions;
  StreamOptions stream;
  OutputStyle style;
};

void run(const EvalArguments& arguments) {
  const Model model = arguments.decisions.applied_to(Model::load(arguments.model));
  StreamOptions options = arguments.stream;
  options.read.text.threads = options.execution.threads;
  options.on_note = [&](const std::string& note) { print_note(note, arguments.style); };
  const Metrics metrics = model.evaluate_file(arguments.data, options);
  if (metrics.unseen_rows > 0) {
    print_err("Warning: the model has never seen the label {}, so {} count as mistakes; it knows {}\n",
              list_in_quotes(metrics.unseen_labels),
              count_of(static_cast<long long>(metrics.unseen_rows), "row"), list_in_quotes(model.classes()));
  }
  if (const auto warning = baseline_warning(metrics, model.classes())) print_note(*warning, arguments.style);
  if (arguments.style.json) {
    Json object;
    add_metrics(object, metrics);
    if (model.task() == Task::classify)
      object.update(report::classes_as_json(model.classes(), metrics.confusion));
    print_json(object);
  } else {
    print_out("{} rows: {}\n", metrics.rows, format_metrics(metrics));
    print_out("{}\n", format_baseline(metrics, model.classes()));
    if (model.task() == Task::classify && !arguments.style.quiet)
      print_out("{}", report::classes_as_text(model.classes(), metrics.confusion));
  }
}

}  // namespace

Command eval_command() {
  const auto arguments = std::make_shared<EvalArguments>();
  Command command{.name = "eval",
                  .summary = "Score a model on rows whose targets are known",
                  .examples =
                      "  sprintnn eval model.safetensors test.csv\n"
                      "  sprintnn eval model.safetensors images.idx.gz --labels labels.idx.gz --json",
                  .flags = {required(option("MODEL", "FILE", "A model from 'sprintnn train', or a .onnx file",
                                            arguments->model)),
                            required(option("DATA", "FILE", "Rows with the model's features and targets",
                                            arguments->data)),
                            option("--labels", "FILE", "Take the targets from this file instead",
                                   arguments->stream.read.labels)},
                  .run = [arguments] { run(*arguments); }};
  arguments->decisions.add_to(command);
  add_read_flags(command, arguments->stream.read);
  add_execution_flags(command, arguments->stream.execution);
  add_style_flags(command, arguments->style);
  return command;
}

}  // namespace sprintnn::cli
