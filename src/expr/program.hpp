// Expressions as straight-line code on a few registers, in which equal parts are computed once.
#pragma once

#include <span>
#include <vector>

#include "expr/expression.hpp"

namespace sprintnn::expr {

struct Program {
  struct Instruction {
    Operator op = Operator::constant;
    int result = 0;
    std::array<int, 3> operands = {};
    /// A constant's value, or a variable's number.
    double value = 0;

    bool operator==(const Instruction&) const = default;
  };

  Program() = default;
  explicit Program(std::span<const Expr> expressions);

  /// The numbers of those that it reads.
  [[nodiscard]] std::vector<int> variables() const;
  /// Its results for one set of variables, an instruction at a time.
  [[nodiscard]] std::vector<double> run(std::span<const double> variables) const;

  std::vector<Instruction> instructions;
  /// The register of each expression, once all have run.
  std::vector<int> results;
  int registers = 0;

  bool operator==(const Program&) const = default;
};

}  // namespace sprintnn::expr
