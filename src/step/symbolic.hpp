// A network's functions as expressions. They are the formulas that the back ends compute, run on symbols.
#pragma once

#include "expr/expression.hpp"
#include "expr/functions.hpp"

namespace sprintnn::expr {

Expr formula_of(const UnaryFunction& function, const Expr& z);
Expr formula_of(BinaryFunction function, const Expr& left, const Expr& right);

/// One output of a periodic layer.
Expr periodic_formula(const Expr& is_wave, const Expr& x, const Expr& frequency, const Expr& phase,
                      const Expr& gain);

/// Whether its slope or its second derivative jumps somewhere.
bool has_a_kink(const UnaryFunction& function);
bool has_a_kink(BinaryFunction function);

}  // namespace sprintnn::expr
