#include <nanobind/stl/map.h>

#include "bindings.hpp"
#include "core/atomic_file.hpp"
#include "pde/pde_report.hpp"
#include "pde/problem_file.hpp"

namespace sprintnn::python {
namespace {

nb::dict run_pde(const PdeProblem& problem, const nb::dict& given, nb::handle on_progress) {
  PdeOptions options{.execution = execution_of(given)};
  read_option(given, "time", options.seconds);
  read_option(given, "iterations", options.iterations);
  read_option(given, "seed", options.seed);
  const std::filesystem::path report = report_path(given);
  options.report = !report.empty();
  options.on_progress = [tell = progress_callback(on_progress)](const PdeProgress& progress) {
    tell(progress.iteration, progress.residual);
  };
  std::vector<std::string> notes;
  options.on_note = [&](const std::string& note) { notes.push_back(note); };
  const PdeResult result = without_gil([&] { return solve_pde(problem, options); });
  nb::dict outcome;
  outcome["model"] = BoundModel{result.model};
  outcome["residual"] = result.residual;
  outcome["converged"] = result.converged;
  outcome["unknowns"] = result.unknowns;
  outcome["notes"] = notes;
  outcome["verdict"] = pde::verdict_on(result);
  if (options.report) write_file(report, result.report);
  return outcome;
}

}  // namespace

void bind_pde(nb::module_& module) {
  module.def(
      "solve_pde_file",
      [](const std::filesystem::path& path, const nb::dict& given, nb::handle on_progress) {
        return run_pde(PdeProblem::load(path), given, on_progress);
      },
      nb::arg(), nb::arg(), nb::arg().none());
  module.def(
      "solve_pde_text",
      [](const std::string& text, const nb::dict& given, nb::handle on_progress) {
        return run_pde(pde::read_problem(text, "the problem"), given, on_progress);
      },
      nb::arg(), nb::arg(), nb::arg().none());
}

}  // namespace sprintnn::python
