#include "cli/matrix_common.hpp"

#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "matrix/operands.hpp"

namespace sprintnn::cli {

bool MatrixArguments::in_float32(std::initializer_list<const MatrixReader*> inputs) const {
  if (type != MatrixType::as_stored) return type == MatrixType::float32;
  return std::ranges::all_of(inputs, &MatrixReader::holds_float32);
}

Flag type_flag(std::string help, MatrixType& type) {
  return {"--dtype", "TYPE", std::move(help), [&type](const std::string& name) {
            if (name != kTypeName<float> && name != kTypeName<double>)
              fail<OptionError>("there is no type {}; use float32 or float64", in_quotes(name));
            type = name == kTypeName<float> ? MatrixType::float32 : MatrixType::float64;
          }};
}

void add_matrix_flags(Command& command, MatrixArguments& arguments) {
  command.add(
      {required(option("-o,--output", "FILE", "A .npy, .mtx or .csv file", arguments.output)),
       type_flag("float32 or float64 (default: float32 only for .npy files of that type)", arguments.type),
       option("--device", "DEVICE", "auto (the default), cpu, cuda, cuda:N or reference",
              arguments.execution.device),
       threads_flag(arguments.execution.threads)});
  add_layout_flags(command, arguments.text);
  add_style_flags(command, arguments.style);
}

Execution settled_execution(const MatrixArguments& arguments, const MatrixJob& job) {
  Execution execution = arguments.execution;
  execution.device = choose_matrix_device(execution, job).name();
  return execution;
}

void report_matrix(const MatrixArguments& arguments, const std::string& device,
                   const std::vector<Index>& shape, std::string_view type, Json figures) {
  if (arguments.style.json) {
    figures.update({{"shape", shape}, {"dtype", type}, {"device", device}});
    print_json(figures);
  } else if (!arguments.style.quiet) {
    print_err("Wrote {}: {}, {}, computed on {}\n", arguments.output.string(), fmt::join(shape, " x "), type,
              device);
  }
}

}  // namespace sprintnn::cli
