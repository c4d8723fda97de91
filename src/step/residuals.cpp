#include "step/residuals.hpp"

#include <algorithm>

#include "net/network.hpp"

namespace sprintnn {
namespace {

std::vector<Derivative> derivatives_in(const SymbolTable& table, std::span<const expr::Expr> residuals) {
  std::vector<Derivative> derivatives;
  for (const expr::Expr& residual : residuals) {
    for (const int variable : table.in(residual, Symbol::Kind::output))
      derivatives.push_back(table.all()[variable].by);
  }
  return derivatives;
}

}  // namespace

expr::Expr SymbolTable::variable(const Symbol& symbol) {
  const auto index = std::ranges::find(symbols_, symbol) - symbols_.begin();
  if (index == std::ssize(symbols_)) symbols_.push_back(symbol);
  return expr::Expr::variable(static_cast<int>(index));
}

std::vector<int> SymbolTable::in(const expr::Expr& expression, Symbol::Kind kind) const {
  std::vector<int> variables = variables_of(expression);
  std::erase_if(variables, [&](int variable) { return symbols_[variable].kind != kind; });
  return variables;
}

ResidualRule::ResidualRule(const Network& network, int row_size, const SymbolTable& table,
                           std::span<const expr::Expr> residuals, bool for_autograd)
    : columns(row_size),
      symbols(table.all()),
      graph(network, derivatives_in(table, residuals), for_autograd),
      values(residuals) {
  for (const expr::Expr& residual : residuals) {
    std::vector<int> variables = variables_of(residual);
    std::erase_if(variables, [&](int variable) { return symbols[variable].kind == Symbol::Kind::column; });
    std::vector<expr::Expr> partials;
    partials.reserve(variables.size());
    for (const int variable : variables) partials.push_back(partial_derivative(residual, variable));
    slopes.push_back({std::move(variables), expr::Program(partials)});
  }
}

ResidualRule directional_rule(const Network& network) {
  SymbolTable table;
  std::vector<expr::Expr> slopes;
  slopes.reserve(network.outputs());
  for (int output = 0; output < network.outputs(); ++output)
    slopes.push_back(table.output(output, {network.inputs()}));
  return {network, 2 * network.inputs(), table, slopes, true};
}

}  // namespace sprintnn
