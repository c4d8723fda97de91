#include "expr/expression.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <set>
#include <stdexcept>

#include "expr/fold.hpp"

namespace sprintnn::expr {
namespace {

/// Products are quicker than `pow`, and a network can take a negative base through them.
Expr whole_power(const Expr& base, int exponent) {
  if (exponent < 0) return 1 / whole_power(base, -exponent);
  if (exponent == 0) return 1;
  const Expr half = whole_power(base, exponent / 2);
  return exponent % 2 == 0 ? half * half : half * half * base;
}

std::optional<Expr> simplified(Operator op, const std::vector<Expr>& operands) {
  constexpr double kHighestWholePower = 64;
  const Expr& a = operands.front();
  const Expr& b = operands.back();
  switch (op) {
    case Operator::add:
      if (a.is(0)) return b;
      [[fallthrough]];
    case Operator::subtract:
      if (b.is(0)) return a;
      break;
    case Operator::multiply:
      if (b.is(0) || a.is(1)) return b;
      [[fallthrough]];
    case Operator::divide:
      if (a.is(0) || b.is(1)) return a;
      break;
    case Operator::power:
      if (b.is(0.5)) return sqrt(a);
      if (std::abs(b.value()) <= kHighestWholePower && b.is(std::round(b.value())))
        return whole_power(a, static_cast<int>(b.value()));
      break;
    case Operator::select:
      if (a.is_constant()) return operands[a.is(0) ? 2 : 1];
      if (b.is_constant() && operands[1].is(b.value())) return b;
      break;
    default:
      break;
  }
  return std::nullopt;
}

}  // namespace

double compute(Operator op, double a, double b, double c) {
  switch (op) {
    case Operator::add:
      return a + b;
    case Operator::subtract:
      return a - b;
    case Operator::multiply:
      return a * b;
    case Operator::divide:
      return a / b;
    case Operator::power:
      return std::pow(a, b);
    case Operator::less:
      return a < b ? 1 : 0;
    case Operator::at_most:
      return a <= b ? 1 : 0;
    case Operator::equal:
      return a == b ? 1 : 0;
    case Operator::both:
      return a != 0 && b != 0 ? 1 : 0;
    case Operator::either:
      return a != 0 || b != 0 ? 1 : 0;
    case Operator::select:
      return a != 0 ? b : c;
#define SPRINTNN_CASE(name) \
  case Operator::name:      \
    return std::name(a);
      SPRINTNN_MATH_OPERATORS(SPRINTNN_CASE)
#undef SPRINTNN_CASE
    case Operator::constant:
    case Operator::variable:
      break;
  }
  throw std::logic_error("this operator has no operands");
}

Expr::Expr(double constant) : Expr(Node{Operator::constant, constant, {}}) {}

Expr Expr::variable(int index) { return Expr(Node{Operator::variable, static_cast<double>(index), {}}); }

Expr Expr::make(Operator op, std::vector<Expr> operands) {
  if (std::ranges::all_of(operands, &Expr::is_constant)) {
    std::array<double, 3> values{};
    std::ranges::transform(operands, values.begin(), &Expr::value);
    return compute(op, values[0], values[1], values[2]);
  }
  if (std::optional<Expr> simpler = simplified(op, operands)) return std::move(*simpler);
  return Expr(Node{op, 0, std::move(operands)});
}

Expr operator+(const Expr& a, const Expr& b) { return Expr::make(Operator::add, {a, b}); }
Expr operator-(const Expr& a, const Expr& b) { return Expr::make(Operator::subtract, {a, b}); }
Expr operator*(const Expr& a, const Expr& b) { return Expr::make(Operator::multiply, {a, b}); }
Expr operator/(const Expr& a, const Expr& b) { return Expr::make(Operator::divide, {a, b}); }
Expr operator-(const Expr& a) { return -1 * a; }
Expr operator<(const Expr& a, const Expr& b) { return Expr::make(Operator::less, {a, b}); }
Expr operator>(const Expr& a, const Expr& b) { return b < a; }
Expr pow(const Expr& base, const Expr& exponent) { return Expr::make(Operator::power, {base, exponent}); }
Expr min(const Expr& a, const Expr& b) { return select(b < a, b, a); }
Expr max(const Expr& a, const Expr& b) { return select(a < b, b, a); }

Expr select(const Expr& condition, const Expr& yes, const Expr& no) {
  return Expr::make(Operator::select, {condition, yes, no});
}

#define SPRINTNN_DEFINE(name) \
  Expr name(const Expr& x) { return Expr::make(Operator::name, {x}); }
SPRINTNN_MATH_OPERATORS(SPRINTNN_DEFINE)
#undef SPRINTNN_DEFINE

Expr substitute(const Expr& expression, const ByVariable& replacement) {
  return Fold<Expr>([&](const Expr& part, const std::vector<Expr>& operands) {
    if (part.op() == Operator::variable) return replacement(part.index());
    return part.is_constant() ? part : Expr::make(part.op(), operands);
  })(expression);
}

std::vector<int> variables_of(const Expr& expression) {
  std::set<int> found;
  Fold<int>([&](const Expr& part, const std::vector<int>& /*operands*/) {
    if (part.op() == Operator::variable) found.insert(part.index());
    return 0;
  })(expression);
  return {found.begin(), found.end()};
}

}  // namespace sprintnn::expr
