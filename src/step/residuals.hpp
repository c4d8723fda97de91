// The residuals of a least-squares fit: expressions in a row's numbers, in unknown constants, and in a
// network's outputs and their derivatives by its inputs.
#pragma once

#include <span>
#include <vector>

#include "step/tangents.hpp"

namespace sprintnn {

/// What a variable of such an expression stands for.
struct Symbol {
  enum class Kind { column, unknown, output };

  Kind kind = Kind::column;
  int index = 0;
  Derivative by = {};

  bool operator==(const Symbol&) const = default;
};

/// Numbers the symbols of some expressions as they first occur.
class SymbolTable {
 public:
  expr::Expr variable(const Symbol& symbol);
  expr::Expr column(int index) { return variable({Symbol::Kind::column, index}); }
  expr::Expr output(int index, Derivative by = {}) {
    return variable({Symbol::Kind::output, index, std::move(by)});
  }

  [[nodiscard]] const std::vector<Symbol>& all() const { return symbols_; }
  /// Those of one kind in an expression, by their variables' numbers.
  [[nodiscard]] std::vector<int> in(const expr::Expr& expression, Symbol::Kind kind) const;

 private:
  std::vector<Symbol> symbols_;
};

/// A row of `columns` numbers starts with the network's inputs, and gives several residuals.
struct ResidualRule {
  /// One residual's derivatives by the outputs and unknowns in it.
  struct Slopes {
    std::vector<int> variables;
    expr::Program program;
  };

  ResidualRule(const Network& network, int row_size, const SymbolTable& table,
               std::span<const expr::Expr> residuals, bool for_autograd = false);

  [[nodiscard]] Index count() const { return std::ssize(slopes); }

  int columns;
  std::vector<Symbol> symbols;
  TangentGraph graph;
  expr::Program values;
  std::vector<Slopes> slopes;
};

/// For a double backward pass: each output's derivative along the direction that follows a row's inputs.
ResidualRule directional_rule(const Network& network);

/// Rows that share a rule, which must outlive them.
struct ResidualRows {
  const ResidualRule* rule = nullptr;
  std::vector<double> rows = {};
  /// What each of the rule's residuals is multiplied by.
  std::vector<double> factors = std::vector<double>(rule->count(), 1);

  [[nodiscard]] Index row_count() const { return std::ssize(rows) / rule->columns; }
};

}  // namespace sprintnn
