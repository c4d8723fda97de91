#include "sprintnn/pde.hpp"

#include <nlohmann/json.hpp>

#include "cli/common.hpp"
#include "cli/interruption.hpp"
#include "cli/progress_line.hpp"
#include "formats/html/text_table.hpp"
#include "pde/pde_report.hpp"

namespace sprintnn::cli {
namespace {

struct PdeArguments {
  std::filesystem::path problem;
  std::filesystem::path output;
  std::filesystem::path report;
  PdeOptions options;
  OutputStyle style;
};

PdeResult solve_with_progress(const PdeProblem& problem, const PdeArguments& arguments) {
  constexpr int kIterationsPerLine = 50;
  PdeOptions options = arguments.options;
  options.report = !arguments.report.empty();
  options.stop = &catch_interruptions();
  if (arguments.style.quiet) return solve_pde(problem, options);
  ProgressLine line;
  options.on_note = [&](const std::string& note) { print_note(note + ".", arguments.style); };
  options.on_progress = [&](const PdeProgress& progress) {
    std::string text = fmt::format("Iteration {}, {:.0f} s: residual {:.2e}", progress.iteration,
                                   progress.seconds, progress.residual);
    for (const auto& [name, value] : progress.unknowns) text += fmt::format(", {} = {:.6g}", name, value);
    line.show(progress.iteration / kIterationsPerLine, text);
  };
  return solve_pde(problem, options);
}

void print_as_json(const PdeResult& result, const PdeArguments& arguments) {
  Json residuals = Json::array();
  for (const auto& [name, absolute, relative] : result.residuals)
    residuals.push_back({{"name", name}, {"absolute", absolute}, {"relative", relative}});
  print_json({{"residual", result.residual},
              {"unknowns", result.unknowns},
              {"seconds", result.seconds},
              {"converged", result.converged},
              {"relative_residual", result.relative_residual},
              {"residuals", residuals},
              {"iterations", result.iterations},
              {"network", result.network},
              {"device", result.device},
              {"stopped", result.stopped},
              {"model", arguments.output.string()}});
}

void print_as_text(const PdeResult& result, const PdeArguments& arguments) {
  report::TextTable table{{"Residual on fresh points", "root mean square", "relative"}};
  for (const auto& [name, absolute, relative] : result.residuals)
    table.push_back({printable(name), fmt::format("{:.2e}", absolute), fmt::format("{:.2e}", relative)});
  print_out("{}", report::columns_of_numbers(table));
  for (const auto& [name, value] : result.unknowns) print_out("Found {} = {:.6g}\n", name, value);
  if (result.converged) print_out("{}\n", pde::verdict_on(result));
  print_out("Saved {}, after {} in {:.1f} s on {}: {}\n", arguments.output.string(),
            count_of(result.iterations, "iteration"), result.seconds, result.device,
            printable(result.network));
}

void run(const PdeArguments& arguments) {
  const PdeProblem problem = PdeProblem::load(arguments.problem);
  check_outputs({arguments.output, arguments.report}, {arguments.problem, problem.data});
  const PdeResult result = solve_with_progress(problem, arguments);
  save_model(result.model, arguments.output, result.report, arguments.report);
  arguments.style.json ? print_as_json(result, arguments) : print_as_text(result, arguments);
  if (!result.converged) print_err("{}.\n", pde::verdict_on(result));
}

}  // namespace

Command pde_command() {
  const auto arguments = std::make_shared<PdeArguments>();
  PdeOptions& options = arguments->options;
  Command command{
      .name = "pde",
      .summary = "Solve differential equations, and find their unknown constants",
      .examples =
          "  sprintnn pde burgers.toml -o burgers.safetensors --report burgers.html\n"
          "  sprintnn pde heat.toml -o heat.safetensors --time 10",
      .flags = {required(option("PROBLEM", "FILE",
                                "A TOML file with the inputs, outputs, equations and conditions",
                                arguments->problem)),
                required(option("-o,--output", "MODEL", "Where to save the model", arguments->output)),
                option("--time", "SECONDS", "Stop after this long (default: once the residual stops falling)",
                       options.seconds),
                option("--iterations", "N",
                       "Stop after this many Levenberg-Marquardt iterations (default: 1000)",
                       options.iterations),
                option("--seed", "N", "Decides the starting weights and the points (default: 0)",
                       options.seed),
                option("--report", "FILE",
                       "Write an HTML page with the solution, the residual and the convergence",
                       arguments->report)},
      .run = [arguments] { run(*arguments); }};
  add_execution_flags(command, options.execution);
  add_style_flags(command, arguments->style);
  return command;
}

}  // namespace sprintnn::cli
