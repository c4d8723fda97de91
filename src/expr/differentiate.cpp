#include <algorithm>
#include <numbers>

#include "expr/fold.hpp"

namespace sprintnn::expr {
namespace {

/// The derivative of `f`, given those of its operands.
Expr chain_rule(const Expr& f, const std::vector<Expr>& d) {
  switch (f.op()) {
    case Operator::add:
      return d[0] + d[1];
    case Operator::subtract:
      return d[0] - d[1];
    case Operator::multiply:
      return d[0] * f[1] + f[0] * d[1];
    case Operator::divide:
      return (d[0] - f * d[1]) / f[1];
    case Operator::power:
      return f[1] * pow(f[0], f[1] - 1) * d[0] + f * log(f[0]) * d[1];
    case Operator::select:
      return select(f[0], d[1], d[2]);
    case Operator::abs:
      return select(f[0] < 0, -d[0], d[0]);
    case Operator::sqrt:
      return 0.5 * d[0] / f;
    case Operator::exp:
      return f * d[0];
    case Operator::log:
      return d[0] / f[0];
    case Operator::log1p:
      return d[0] / (1 + f[0]);
    case Operator::sin:
      return cos(f[0]) * d[0];
    case Operator::cos:
      return -sin(f[0]) * d[0];
    case Operator::tanh:
      return (1 - f * f) * d[0];
    case Operator::erf:
      return 2 * std::numbers::inv_sqrtpi * exp(-f[0] * f[0]) * d[0];
    case Operator::atan:
      return d[0] / (1 + f[0] * f[0]);
    case Operator::floor:
    case Operator::constant:
    case Operator::variable:
    case Operator::less:
    case Operator::at_most:
    case Operator::equal:
    case Operator::both:
    case Operator::either:
      break;
  }
  return 0;
}

}  // namespace

Expr differentiate(const Expr& expression, const ByVariable& derivative) {
  return Fold<Expr>([&](const Expr& part, const std::vector<Expr>& operands) {
    if (part.op() == Operator::variable) return derivative(part.index());
    return std::ranges::all_of(operands, [](const Expr& d) { return d.is(0); }) ? Expr(0)
                                                                                : chain_rule(part, operands);
  })(expression);
}

Expr partial_derivative(const Expr& expression, int variable) {
  return differentiate(expression, [&](int index) { return index == variable ? 1 : 0; });
}

}  // namespace sprintnn::expr
