// Prints the formulas of src/expr as C, by running them on symbolic values.
#pragma once

#include <string>

#include "core/input_shape.hpp"
#include "expr/functions.hpp"

namespace sprintnn::c {

/// Statements that define constants, and then the expression that is the formula's result.
struct Traced {
  std::string statements;
  std::string result;
};

enum class Wanted { value, slope };

/// The operands are expressions in C.
Traced traced_function(const UnaryFunction& function, Wanted wanted, const std::string& z);
Traced traced_combination(BinaryFunction function, const std::string& left, const std::string& right);
/// For the ramp whose shift, scale and height start at `ramp`.
Traced traced_quantile_term(Wanted wanted, const std::string& value);
/// For output `i` of a periodic layer, whose input is `x[source]`. The slope is by that input.
Traced traced_periodic(Wanted wanted);
Traced traced_encoding(InputShape shape, Wanted wanted, const std::string& value, const std::string& shift,
                       const std::string& scale);

}  // namespace sprintnn::c
