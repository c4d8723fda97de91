#include "backend/cuda/paths/user_formulas.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "expr/printer.hpp"

namespace sprintnn::cuda {
namespace {

std::string body_of(const expr::UserFormula& formula) {
  const expr::Printed printed = print(formula.program, formula.needs_float64,
                                      [](int variable) { return fmt::format("v{}", variable); });
  return fmt::format("{}return {{static_cast<float>({}), static_cast<float>({})}};\n", printed.statements,
                     printed.results[0], printed.results[1]);
}

}  // namespace

std::string type_of(const expr::UserFormula& formula) {
  return fmt::format("UserFormula{:x}", std::hash<std::string>()(body_of(formula)));
}

std::vector<expr::SharedFormula> user_activations(const KernelGraph& graph) {
  std::vector<expr::SharedFormula> formulas;
  const auto add = [&](const auto& operation) {
    if constexpr (requires { operation.activation; }) {
      if (const expr::SharedFormula& own = operation.activation.user;
          own && std::ranges::count(formulas, own) == 0)
        formulas.push_back(own);
    }
  };
  for (const Kernel& kernel : graph.kernels) std::visit(add, kernel.operation);
  return formulas;
}

std::string user_definitions(const KernelGraph& graph) {
  std::vector<expr::SharedFormula> formulas = user_activations(graph);
  for (const Kernel& kernel : graph.kernels) {
    const auto* const gradient = std::get_if<op::LossGradient>(&kernel.operation);
    if (gradient != nullptr && gradient->loss.user) formulas.push_back(gradient->loss.user);
  }
  std::string text = formulas.empty() ? "" : "#include \"backend/cuda/kernels/formulas.cuh\"\n";
  for (const expr::SharedFormula& formula : formulas) {
    text += fmt::format(
        "struct {} : sprintnn::cuda::UserFormula {{\nstatic __forceinline__ sprintnn::cuda::formula::Sloped "
        "at("
        "float v0, [[maybe_unused]] float v1 = 0, [[maybe_unused]] float v2 = 0) {{\n{}}}\n}};\n",
        type_of(*formula), body_of(*formula));
  }
  return text;
}

}  // namespace sprintnn::cuda
