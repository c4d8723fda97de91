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
  };

  Program() = default;
  explicit Program(std::span<const Expr> expressions);

  std::vector<Instruction> instructions;
  /// The register of each expression, once all have run.
  std::vector<int> results;
  int registers = 0;
};

}  // namespace sprintnn::expr
