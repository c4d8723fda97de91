#include "step/symbolic.hpp"

#include <algorithm>
#include <cmath>
#include <variant>

#include "expr/fold.hpp"
#include "step/step_values.hpp"

namespace sprintnn::expr {
namespace symbols {

using Real = Expr;

#define SPRINTNN_FORMULA inline
#include "expr/formulas.inl"
#undef SPRINTNN_FORMULA

template <class Formula, int Arguments>
Expr value_at(const Expr& z, const std::array<float, 2>& arguments) {
  if constexpr (Arguments == 0) {
    return Formula::at(z).value;
  } else {
    return Formula::at(z, arguments[0], arguments[1]).value;
  }
}

}  // namespace symbols

namespace {

/// The parts that choose between pieces of the expression. Each is constant within a piece.
std::vector<Expr> switches_in(const Expr& expression) {
  std::vector<Expr> switches;
  Fold<std::monostate>([&](const Expr& part, const auto& /*operands*/) {
    if (part.is_condition() || part.op() == Operator::floor) switches.push_back(part);
    if (part.op() == Operator::abs) switches.push_back(part[0] < 0);
    return std::monostate();
  })(expression);
  return switches;
}

/// Where a switch changes, for z from -100 to 100.
std::vector<double> turning_points(const Expr& a_switch) {
  constexpr int kSteps = 1600;
  constexpr double kStep = 100.0 / kSteps;
  const Program program(std::array{a_switch});
  const auto at = [&](double z) { return program.run(std::array{z})[0]; };
  std::vector<double> points;
  for (int step = -kSteps; step < kSteps; ++step) {
    double low = step * kStep;
    double high = low + kStep;
    const double before = at(low);
    if (at(high) == before) continue;
    while (high - low > 1e-12) {
      const double middle = (low + high) / 2;
      (at(middle) == before ? low : high) = middle;
    }
    points.push_back(high);
  }
  return points;
}

/// Whether its slope or its second derivative jumps between two pieces. To have pieces is not enough, since
/// softplus is smooth and is made of `abs` and `max`.
bool has_a_kink(const Expr& value) {
  constexpr double kNear = 1e-9;
  const Expr slope = partial_derivative(value, 0);
  const Program derivatives(std::array{slope, partial_derivative(slope, 0)});
  const auto jumps_at = [&](double z) {
    const std::vector<double> below = derivatives.run(std::array{z - kNear});
    const std::vector<double> above = derivatives.run(std::array{z + kNear});
    return !(std::abs(above[0] - below[0]) + std::abs(above[1] - below[1]) < 1e-3);
  };
  return jumps_at(0) || std::ranges::any_of(switches_in(value), [&](const Expr& a_switch) {
           return std::ranges::any_of(turning_points(a_switch), jumps_at);
         });
}

}  // namespace

Expr formula_of(const UnaryFunction& function, const Expr& z) {
  if (function.user) return substitute(function.user->value, [&](int /*variable*/) { return z; });
#define SPRINTNN_VALUE_AT(enumerator, name, formula, arguments) \
  &symbols::value_at<symbols::formula, arguments>,
  static constexpr std::array kValues{SPRINTNN_UNARY_FUNCTIONS(SPRINTNN_VALUE_AT)};
#undef SPRINTNN_VALUE_AT
  return kValues.at(static_cast<std::size_t>(function.kind))(z, function.arguments);
}

Expr formula_of(BinaryFunction function, const Expr& left, const Expr& right) {
  static constexpr std::array kValues{&symbols::Add::at,    &symbols::Subtract::at, &symbols::Multiply::at,
                                      &symbols::Divide::at, &symbols::Minimum::at,  &symbols::Maximum::at,
                                      &symbols::Greater::at};
  static_assert(kValues.size() == kNames<BinaryFunction>.size());
  return kValues.at(static_cast<std::size_t>(function))(left, right);
}

Expr periodic_formula(const Expr& is_wave, const Expr& x, const Expr& frequency, const Expr& phase,
                      const Expr& gain) {
  return symbols::periodic_output(is_wave, x, frequency, phase, gain).value;
}

bool has_a_kink(const UnaryFunction& function) {
  if (function.user) return has_a_kink(function.user->value);
  using enum UnaryFunction::Kind;
  constexpr std::array kKinked{relu, leaky_relu, prelu, elu, selu, scaled_elu, hardswish, clamp, abs};
  return std::ranges::count(kKinked, function.kind) > 0;
}

bool has_a_kink(BinaryFunction function) {
  return function == BinaryFunction::minimum || function == BinaryFunction::maximum ||
         function == BinaryFunction::greater;
}

}  // namespace sprintnn::expr
