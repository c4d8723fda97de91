#include <nlohmann/json.hpp>

#include "cli/matrix_common.hpp"
#include "matrix/operands.hpp"

namespace sprintnn::cli {
namespace {

struct InvertArguments : MatrixArguments {
  std::filesystem::path input;
};

template <class T>
void invert_file(const InvertArguments& arguments, const MatrixArray<T>& matrix) {
  check_matrix_format(arguments.output, matrix.shape);
  MatrixArray<T> result{matrix.shape, std::vector<T>(matrix.values.size())};
  const Execution execution = settled_execution(arguments, inverse_job(matrix.view(), true));
  InverseReport report;
  try {
    report = inverse(matrix.view(), result.values, {.residual = true, .execution = execution});
  } catch (const DataError& error) {
    fail<DataError>("{}: {}", arguments.input.string(), error.what());
  }
  write_matrix(arguments.output, result);
  if (report.ill_conditioned) {
    print_err("warning: {} is ill-conditioned (condition number {:.1e}), so few digits may be right{}\n",
              arguments.input.string(), report.condition,
              sizeof(T) == 4 ? "; use --dtype float64" : ", even in float64");
  }
  report_matrix(arguments, execution.device, result.shape, kTypeName<T>,
                {{"condition", report.condition}, {"residual", *report.residual}});
  if (!arguments.style.json)
    print_out("condition number {:.3g}, residual {:.2g}\n", report.condition, *report.residual);
}

void run(const InvertArguments& arguments) {
  choose_matrix_device(arguments.execution);
  check_output(arguments.output, {arguments.input});
  MatrixReader reader(arguments.input, arguments.text);
  if (arguments.in_float32({&reader})) {
    invert_file(arguments, arguments.read<float>(reader));
  } else {
    invert_file(arguments, arguments.read<double>(reader));
  }
}

}  // namespace

Command invert_command() {
  const auto arguments = std::make_shared<InvertArguments>();
  Command command{
      .name = "invert",
      .summary = "Invert a matrix, or a batch of them, and report the condition number and residual",
      .examples =
          "  sprintnn invert a.npy -o x.npy\n"
          "  sprintnn invert a.mtx --dtype float32 -o x.csv --json",
      .flags = {required(option("A", "FILE", ".npy, Matrix Market or CSV, plain or gzip", arguments->input))},
      .run = [arguments] { run(*arguments); }};
  add_matrix_flags(command, *arguments);
  return command;
}

}  // namespace sprintnn::cli
