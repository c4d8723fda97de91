#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "cli/common.hpp"
#include "core/atomic_file.hpp"
#include "formats/array/npy.hpp"
#include "formats/table/csv_records.hpp"
#include "model/internals.hpp"

namespace sprintnn::cli {
namespace {

struct PredictArguments {
  std::filesystem::path model;
  std::filesystem::path data;
  std::filesystem::path output;
  bool scores = false;
  TextOptions text;
  Execution execution;
  OutputStyle style;
};

std::span<const float> row_of(const Predictions& predictions, const std::vector<float>& values,
                              std::size_t row) {
  return std::span(values).subspan(row * predictions.columns.size(), predictions.columns.size());
}

std::string to_csv(const Model& model, const Predictions& predictions, bool scores,
                   std::span<const std::string> files) {
  const bool classes = model.task() == Task::classify;
  std::vector<std::string> names;
  std::ranges::transform(predictions.columns, std::back_inserter(names), csv_cell);
  std::vector<std::string> header;
  if (classes) header.push_back(csv_cell(model.targets().front()));
  if (!classes || scores) header.insert(header.end(), names.begin(), names.end());
  const bool spreads = scores && !predictions.spreads.empty();
  for (std::size_t i = 0; spreads && i < names.size(); ++i)
    header.push_back(csv_cell(predictions.columns[i] + "_spread"));
  if (!files.empty()) header.emplace_back("file");

  std::string text = fmt::format("{}\n", fmt::join(header, ","));
  for (std::size_t row = 0; row < predictions.rows; ++row) {
    if (classes) text += names[predictions.classes[row]] + (scores ? "," : "");
    if (!classes || scores)
      fmt::format_to(std::back_inserter(text), "{}",
                     fmt::join(row_of(predictions, predictions.values, row), ","));
    if (spreads)
      fmt::format_to(std::back_inserter(text), ",{}",
                     fmt::join(row_of(predictions, predictions.spreads, row), ","));
    if (!files.empty()) text += ',' + csv_cell(files[row]);
    text += '\n';
  }
  return text;
}

template <class T>
std::string to_npy(const char* type, const std::vector<Index>& shape, const std::vector<T>& values) {
  return npy_header(type, shape)
      .append(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T));
}

std::string to_npy(const Model& model, const Predictions& predictions, bool scores) {
  const auto rows = static_cast<Index>(predictions.rows);
  if (scores || (model.task() == Task::regress && predictions.columns.size() > 1)) {
    return to_npy("<f4", {rows, std::ssize(predictions.columns)}, predictions.values);
  }
  if (model.task() == Task::regress) return to_npy("<f4", {rows}, predictions.values);
  std::vector<double> numbers;
  for (const std::string& name : predictions.columns) {
    const std::optional<double> number = parse_number(name);
    if (!number)
      fail<OptionError>("a .npy file cannot hold the class {}; write a .csv, or add --scores",
                        in_quotes(name));
    numbers.push_back(*number);
  }
  std::vector<double> labels(rows);
  std::ranges::transform(predictions.classes, labels.begin(), [&](int index) { return numbers[index]; });
  const bool whole =
      std::ranges::all_of(numbers, [](double x) { return x == std::floor(x) && std::abs(x) < 0x1p53; });
  return whole ? to_npy("<i8", {rows}, std::vector<std::int64_t>(labels.begin(), labels.end()))
               : to_npy("<f8", {rows}, labels);
}

Json to_json(const Model& model, const Predictions& predictions, bool scores) {
  Json values = Json::array();
  Json labels = Json::array();
  for (std::size_t row = 0; row < predictions.rows; ++row)
    values.push_back(row_of(predictions, predictions.values, row));
  for (const int index : predictions.classes) labels.push_back(predictions.columns[index]);
  const bool classes = model.task() == Task::classify;
  Json object{{"rows", predictions.rows},
              {"columns", predictions.columns},
              {"predictions", classes ? labels : values}};
  if (classes && scores) object["scores"] = values;
  for (std::size_t row = 0; scores && !predictions.spreads.empty() && row < predictions.rows; ++row)
    object["spreads"].push_back(row_of(predictions, predictions.spreads, row));
  return object;
}

void run(const PredictArguments& arguments) {
  if (!arguments.output.empty()) check_output(arguments.output, {arguments.model, arguments.data});
  const Model model = Model::load(arguments.model);
  ReadOptions read{.text = arguments.text};
  read.text.threads = arguments.execution.threads;
  const Dataset data = model.read(arguments.data, read);
  print_notes(data, arguments.style);
  const std::vector<std::string>& files = Internals::table(data).files;
  const Predictions predictions = model.predict(data, arguments.execution);
  if (arguments.output.empty()) {
    if (arguments.style.json) {
      Json object = to_json(model, predictions, arguments.scores);
      if (!files.empty()) object["files"] = files;
      print_json(object);
    } else {
      print_out("{}", to_csv(model, predictions, arguments.scores, files));
    }
    return;
  }
  write_file(arguments.output, arguments.output.extension() == ".npy"
                                   ? to_npy(model, predictions, arguments.scores)
                                   : to_csv(model, predictions, arguments.scores, files));
  if (arguments.style.json) print_json({{"rows", predictions.rows}, {"output", arguments.output.string()}});
  if (!arguments.style.quiet)
    print_err("Wrote {} predictions to {}\n", predictions.rows, arguments.output.string());
}

}  // namespace

Command predict_command() {
  const auto arguments = std::make_shared<PredictArguments>();
  Command command{
      .name = "predict",
      .summary = "Write a model's prediction for each row",
      .examples =
          "  sprintnn predict model.safetensors new.csv\n"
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
                  arguments->scores)},
      .run = [arguments] { run(*arguments); }};
  add_text_flags(command, arguments->text);
  add_execution_flags(command, arguments->execution);
  add_style_flags(command, arguments->style);
  return command;
}

}  // namespace sprintnn::cli
