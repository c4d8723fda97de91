#include <nlohmann/json.hpp>
#include <numeric>

#include "cli/common.hpp"
#include "cli/decision_flags.hpp"
#include "formats/c/c_file.hpp"
#include "formats/model/ispass_weights.hpp"
#include "model/internals.hpp"

namespace sprintnn::cli {
namespace {

struct ConvertArguments {
  std::filesystem::path input;
  std::filesystem::path output;
  DecisionFlags decisions;
  OutputStyle style;
};

FittedModel digit_model(const std::filesystem::path& folder) {
  auto [network, input_map, parameters] = read_ispass_weights(folder, DigitCanvas::fitting);
  FittedModel model;
  model.schema.header = {.columns = network.inputs(), .image = true};
  model.schema.roles.features.resize(network.inputs());
  std::iota(model.schema.roles.features.begin(), model.schema.roles.features.end(), 0);
  model.schema.types.resize(network.inputs());
  // MNIST fits each digit into 20 of its 28 pixels.
  model.pictures = {.shape = network.picture(),
                    .backdrop = Backdrop{.white = false, .fill = 20.0F / kDigitSide}};
  model.input_map = std::move(input_map);
  model.targets.names = {"label"};
  for (int digit = 0; digit < network.outputs(); ++digit)
    model.targets.classes.push_back(std::to_string(digit));
  model.members.push_back({std::move(network), std::move(parameters)});
  return model;
}

void run(const ConvertArguments& arguments) {
  check_output(arguments.output, {arguments.input});
  if (arguments.decisions.interval && has_c_name(arguments.output))
    fail<OptionError>("source code has no intervals; drop --interval, or convert to .onnx");
  const Model model = is_directory(arguments.input) ? Internals::model(digit_model(arguments.input))
                                                    : Model::load(arguments.input);
  save_model(arguments.decisions.applied_to(model), arguments.output);
  if (arguments.style.json) print_json({{"output", arguments.output.string()}});
  if (!arguments.style.quiet) print_err("Saved {}\n", arguments.output.string());
}

}  // namespace

Command convert_command() {
  const auto arguments = std::make_shared<ConvertArguments>();
  Command command{
      .name = "convert",
      .summary = "Convert a model to C, or to or from ONNX; import the ISPASS digit recogniser",
      .examples =
          "  sprintnn convert model.safetensors model.onnx\n"
          "  sprintnn convert model.onnx model.safetensors\n"
          "  sprintnn convert model.safetensors model.c\n"
          "  sprintnn convert NN/data digits.safetensors",
      .flags = {required(option("IN", "PATH", "A model, a .onnx file, or a folder with lw1.wei to lw4.wei",
                                arguments->input)),
                required(
                    option("OUT", "FILE",
                           "The model to write; ONNX if it ends in .onnx, source code if in .c, .h or .cu",
                           arguments->output))},
      .run = [arguments] { run(*arguments); }};
  arguments->decisions.add_to(command);
  add_style_flags(command, arguments->style);
  return command;
}

}  // namespace sprintnn::cli
