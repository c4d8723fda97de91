#include "expr/printer.hpp"

#include <fmt/format.h>

#include <cmath>
#include <stdexcept>

namespace sprintnn::expr {
namespace {

/// In hexadecimal, which is exact.
std::string constant_text(double value, bool in_float64) {
  const char* const suffix = in_float64 ? "" : "F";
  if (!in_float64) value = static_cast<float>(value);
  if (std::isfinite(value)) return fmt::format("({:a}{})", value, suffix);
  return fmt::format("({1}.0{0} / 0.0{0})", suffix, std::isnan(value) ? 0 : value < 0 ? -1 : 1);
}

/// Its fields are the three operands, and then the suffix of <math.h>'s functions.
std::string_view pattern_of(Operator op) {
  switch (op) {
    case Operator::add:
      return "{0} + {1}";
    case Operator::subtract:
      return "{0} - {1}";
    case Operator::multiply:
      return "{0} * {1}";
    case Operator::divide:
      return "{0} / {1}";
    case Operator::power:
      return "pow{3}({0}, {1})";
    case Operator::less:
      return "{0} < {1} ? 1 : 0";
    case Operator::at_most:
      return "{0} <= {1} ? 1 : 0";
    case Operator::equal:
      return "{0} == {1} ? 1 : 0";
    case Operator::both:
      return "{0} != 0 && {1} != 0 ? 1 : 0";
    case Operator::either:
      return "{0} != 0 || {1} != 0 ? 1 : 0";
    case Operator::select:
      return "{0} != 0 ? {1} : {2}";
#define SPRINTNN_PATTERN(name) \
  case Operator::name:         \
    return Operator::name == Operator::abs ? "fabs{3}({0})" : #name "{3}({0})";
      SPRINTNN_MATH_OPERATORS(SPRINTNN_PATTERN)
#undef SPRINTNN_PATTERN
    case Operator::constant:
    case Operator::variable:
      break;
  }
  throw std::logic_error("this operator has no operands");
}

}  // namespace

Printed print(const Program& program, bool in_float64, const std::function<std::string(int)>& variable) {
  Printed printed;
  std::vector<std::string> held(program.registers);
  for (int count = 0; const auto& [op, result, operands, value] : program.instructions) {
    if (op == Operator::constant) {
      held[result] = constant_text(value, in_float64);
      continue;
    }
    const std::string text = op == Operator::variable
                                 ? variable(static_cast<int>(value))
                                 : fmt::format(fmt::runtime(pattern_of(op)), held[operands[0]],
                                               held[operands[1]], held[operands[2]], in_float64 ? "" : "f");
    held[result] = fmt::format("e{}", count++);
    printed.statements +=
        fmt::format("const {} {} = {};\n", in_float64 ? "double" : "float", held[result], text);
  }
  for (const int result : program.results) printed.results.push_back(held[result]);
  return printed;
}

}  // namespace sprintnn::expr
