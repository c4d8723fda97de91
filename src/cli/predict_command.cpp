#include <nlohmann/json.hpp>

#include "cli/common.hpp"
#include "cli/decision_flags.hpp"
#include "cli/prediction_writer.hpp"
#include "core/atomic_file.hpp"

namespace sprintnn::cli {
namespace {

struct PredictArguments {
  std::filesystem::path model;
  std::filesystem::path data;
  std::filesystem::path output;
  bool scores = false;
  DecisionFlags decisions;
  StreamOptions stream;
  OutputStyle style;
};

PredictionFormat format_of(const PredictArguments& arguments) {
  if (arguments.output.extension() != ".npy")
    return arguments.output.empty() && arguments.style.json ? PredictionFormat::json : PredictionFormat::csv;
  if (!arguments.stream.keep.empty())
    fail<OptionError>("a .npy file cannot hold the text of --keep; write a .csv");
  return PredictionFormat::npy;
}

void run(const PredictArguments& arguments) {
  // Rows are written while others are still read, so a file that grew by its own predictions would never end.
  if (arguments.output.empty()) check_not_input("/dev/stdout", {arguments.data});
  if (!arguments.output.empty()) check_output(arguments.output, {arguments.model, arguments.data});
  const Model model = arguments.decisions.applied_to(Model::load(arguments.model));
  std::optional<AtomicFile> file;
  const auto writer =
      make_prediction_writer(format_of(arguments), model, arguments.scores, [&](std::string_view bytes) {
        if (arguments.output.empty()) return write_text(stdout, bytes);
        (file ? *file : file.emplace(arguments.output)).write(bytes);
      });
  StreamOptions options = arguments.stream;
  options.read.text.threads = options.execution.threads;
  options.on_note = [&](const std::string& note) { print_note(note, arguments.style); };
  std::size_t rows = 0;
  model.predict_file(
      arguments.data,
      [&](const Predictions& predictions) {
        writer->add(predictions);
        rows += predictions.rows;
      },
      options);
  writer->finish(rows);
  if (!file) return;
  file->commit();
  if (arguments.style.json) print_json({{"rows", rows}, {"output", arguments.output.string()}});
  if (!arguments.style.quiet) print_err("Wrote {} predictions to {}\n", rows, arguments.output.string());
}

}  // namespace

Command predict_command() {
  const auto arguments = std::make_shared<PredictArguments>();
  Command command{
      .name = "predict",
      .summary = "Write a model's prediction for each row",
      .examples =
          "  sprintnn predict model.safetensors new.csv --keep customer_id\n"
          "  sprintnn predict model.safetensors images.npy --scores -o scores.npy",
      .flags =
          {required(
               option("MODEL", "FILE", "A model from 'sprintnn train', or a .onnx file", arguments->model)),
           required(
               option("DATA", "FILE", "Rows to predict; named columns are matched by name", arguments->data)),
           option("-o,--output", "FILE", "A .csv or .npy file (default: CSV on standard output)",
                  arguments->output),
           toggle("--scores",
                  "Add each class's probability (alone in a .npy), or the spread among an ensemble's values",
                  arguments->scores),
           option("--keep", "COLUMNS", "Copy these columns of the data, such as an id, after the predictions",
                  arguments->stream.keep)},
      .run = [arguments] { run(*arguments); }};
  arguments->decisions.add_to(command);
  add_read_flags(command, arguments->stream.read);
  add_execution_flags(command, arguments->stream.execution);
  add_style_flags(command, arguments->style);
  return command;
}

}  // namespace sprintnn::cli
