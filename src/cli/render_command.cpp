#include "cli/common.hpp"
#include "sprintnn/field.hpp"

namespace sprintnn::cli {
namespace {

struct RenderArguments {
  std::filesystem::path model;
  std::filesystem::path output;
  RenderOptions options;
};

void run(const RenderArguments& arguments) {
  check_output(arguments.output, {arguments.model});
  render_file(Model::load(arguments.model), arguments.output, arguments.options);
}

}  // namespace

Command render_command() {
  const auto arguments = std::make_shared<RenderArguments>();
  const auto set_size = [arguments](const std::string& text) {
    for (const std::string_view side : split_at(text, 'x'))
      parse_into(std::string(side), arguments->options.size.emplace_back());
  };
  Command command{
      .name = "render",
      .summary = "Draw a field's model at any size",
      .examples =
          "  sprintnn render photo.safetensors -o large.png --size 2048x2048\n"
          "  sprintnn render volume.safetensors -o volume.npy",
      .flags = {required(option("MODEL", "FILE", "A model of two or three coordinates", arguments->model)),
                required(option("-o,--output", "FILE", "A .png or .npy file", arguments->output)),
                {"--size", "WxH",
                 "Width and height, or WxHxD; without a depth, a volume gives its middle slice (default: as "
                 "fitted)",
                 set_size}},
      .run = [arguments] { run(*arguments); }};
  add_execution_flags(command, arguments->options.execution);
  return command;
}

}  // namespace sprintnn::cli
