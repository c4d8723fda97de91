#include "step/symbolic.hpp"

#include <algorithm>
#include <cmath>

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

/// Whether its slope or its second derivative jumps at z = 0, which is where `abs`, `min` and `max` mostly
/// turn. To look for those would not do, since softplus is smooth and is made of them.
bool has_a_kink(const Expr& value) {
  constexpr double kNear = 1e-9;
  const Expr slope = partial_derivative(value, 0);
  const Program derivatives(std::array{slope, partial_derivative(slope, 0)});
  const std::vector<double> below = derivatives.run(std::array{-kNear});
  const std::vector<double> above = derivatives.run(std::array{kNear});
  return !(std::abs(above[0] - below[0]) + std::abs(above[1] - below[1]) < 1e-3);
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
