#include "formats/c/traced.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <stdexcept>
#include <tuple>
#include <vector>

#include "expr/printer.hpp"
#include "formats/c/source.hpp"
#include "step/step_values.hpp"

namespace sprintnn::c {
namespace tracing {
namespace {

struct Definition {
  std::string_view type;
  std::string expression;
  std::vector<std::size_t> operands = {};
};

using Trace = std::vector<Definition>;

/// A definition in a trace, or a number.
struct Real {
  Trace* trace = nullptr;
  std::size_t index = 0;
  float number = 0;

  Real(float value) : number(value) {}  // NOLINT(google-explicit-constructor): the formulas mix floats in.
  Real(Trace& in, Definition definition) : trace(&in), index(in.size()) {
    in.push_back(std::move(definition));
  }

  [[nodiscard]] std::string text() const {
    return trace != nullptr ? fmt::format("t{}", index) : literal(number);
  }
};

template <class... Operands>
Real define(std::string_view type, std::string_view pattern, const Operands&... operands) {
  Definition definition{type, fmt::format(fmt::runtime(pattern), operands.text()...)};
  Trace* trace = nullptr;
  for (const Real& operand : {operands...}) {
    if (operand.trace == nullptr) continue;
    trace = operand.trace;
    definition.operands.push_back(operand.index);
  }
  if (trace == nullptr) throw std::logic_error("a formula must compute its constants as floats");
  return {*trace, std::move(definition)};
}

Real given(Trace& trace, const std::string& expression) { return {trace, {"float", expression}}; }

/// Leaves out the definitions that `result` does not need, of which a compiler would warn.
Traced printed(const Trace& trace, const Real& result) {
  std::vector<bool> needed(trace.size());
  if (result.trace != nullptr) needed[result.index] = true;
  std::string statements;
  for (std::size_t i = trace.size(); i-- > 0;) {
    if (!needed[i]) continue;
    for (const std::size_t operand : trace[i].operands) needed[operand] = true;
    statements.insert(0, fmt::format("const {} t{} = {};\n", trace[i].type, i, trace[i].expression));
  }
  return {statements, result.text()};
}

Real operator+(const Real& a, const Real& b) { return define("float", "{} + {}", a, b); }
Real operator-(const Real& a, const Real& b) { return define("float", "{} - {}", a, b); }
Real operator*(const Real& a, const Real& b) { return define("float", "{} * {}", a, b); }
Real operator/(const Real& a, const Real& b) { return define("float", "{} / {}", a, b); }
Real operator<(const Real& a, const Real& b) { return define("int", "{} < {}", a, b); }
Real operator>(const Real& a, const Real& b) { return define("int", "{} > {}", a, b); }
Real operator-(const Real& x) { return define("float", "-{}", x); }

Real select(const Real& condition, const Real& a, const Real& b) {
  return define("float", "{} ? {} : {}", condition, a, b);
}
Real max(const Real& a, const Real& b) { return define("float", "fmaxf({}, {})", a, b); }
Real abs(const Real& x) { return define("float", "fabsf({})", x); }
Real sqrt(const Real& x) { return define("float", "sqrtf({})", x); }
Real exp(const Real& x) { return define("float", "expf({})", x); }
Real log(const Real& x) { return define("float", "logf({})", x); }
Real log1p(const Real& x) { return define("float", "log1pf({})", x); }
Real tanh(const Real& x) { return define("float", "tanhf({})", x); }
Real sin(const Real& x) { return define("float", "sinf({})", x); }
Real cos(const Real& x) { return define("float", "cosf({})", x); }

#define SPRINTNN_FORMULA inline
#include "expr/formulas.inl"

// The encodings do not state their slopes, so they run on dual numbers, which carry a slope beside each
// value.

Sloped operator+(const Sloped& x, const Real& constant) { return {x.value + constant, x.slope}; }
Sloped operator-(const Sloped& x, const Real& constant) { return {x.value - constant, x.slope}; }
Sloped operator*(const Sloped& x, const Real& constant) { return {x.value * constant, x.slope * constant}; }
Sloped operator*(const Sloped& a, const Sloped& b) {
  return {a.value * b.value, a.slope * b.value + a.value * b.slope};
}
Sloped operator/(const Sloped& a, const Sloped& b) {
  const Real quotient = a.value / b.value;
  return {quotient, (a.slope - quotient * b.slope) / b.value};
}

Sloped chained(const Sloped& outer, const Sloped& inner) { return {outer.value, outer.slope * inner.slope}; }
Sloped sqrt(const Sloped& x) { return chained(Sqrt::at(x.value), x); }
Sloped sin(const Sloped& x) { return chained(Sine::at(x.value), x); }

/// Rows of the data lie on the edges of bins. As in `Model::gradients`, such a row takes the bin above it.
Sloped clamp(const Sloped& x, float low, float high) {
  constexpr float kNudge = 1e-5F;
  const Real above = x.value + select(x.slope > 0.0F, kNudge, -kNudge);
  return {limit(x.value, low, high), Clamp::at(above, low, high).slope * x.slope};
}

Real is_nan(const Sloped& x) { return define("int", "isnan({})", x.value); }
Real is_equal(const Sloped& x, const Real& number) { return define("int", "{} == {}", x.value, number); }
Sloped as_number(const Real& condition) { return {select(condition, 1.0F, 0.0F), 0.0F}; }
Sloped zero_where(const Real& condition, const Sloped& x) {
  return {select(condition, 0.0F, x.value), select(condition, 0.0F, x.slope)};
}

#include "expr/encodings.inl"
#undef SPRINTNN_FORMULA

template <class Formula, int kArguments>
Sloped formula_at(const Real& z, const std::array<float, 2>& arguments) {
  if constexpr (kArguments == 0) {
    return Formula::at(z);
  } else {
    return Formula::at(z, arguments[0], arguments[1]);
  }
}

#define SPRINTNN_FORMULA_AT(enumerator, name, formula, arguments) formula_at<formula, arguments>,
constexpr std::array kUnaryFormulas{SPRINTNN_UNARY_FUNCTIONS(SPRINTNN_FORMULA_AT)};
#undef SPRINTNN_FORMULA_AT

constexpr std::array kBinaryFormulas{Add::at,     Subtract::at, Multiply::at, Divide::at,
                                     Minimum::at, Maximum::at,  Greater::at};
static_assert(kBinaryFormulas.size() == kNames<BinaryFunction>.size());

Traced printed(const Trace& trace, const Sloped& result, Wanted wanted) {
  return printed(trace, wanted == Wanted::value ? result.value : result.slope);
}

}  // namespace
}  // namespace tracing

Traced traced_function(const UnaryFunction& function, Wanted wanted, const std::string& z) {
  if (function.user) {
    const expr::Expr& value = function.user->value;
    const expr::Program program(std::array{wanted == Wanted::value ? value : partial_derivative(value, 0)});
    const expr::Printed printed = print(program, false, [&](int /*variable*/) { return z; });
    return {printed.statements, printed.results.front()};
  }
  tracing::Trace trace;
  const auto formula = tracing::kUnaryFormulas.at(static_cast<std::size_t>(function.kind));
  return printed(trace, formula(given(trace, z), function.arguments), wanted);
}

Traced traced_combination(BinaryFunction function, const std::string& left, const std::string& right) {
  tracing::Trace trace;
  const std::array operands{given(trace, left), given(trace, right)};
  const auto formula = tracing::kBinaryFormulas.at(static_cast<std::size_t>(function));
  return printed(trace, formula(operands[0], operands[1]));
}

Traced traced_quantile_term(Wanted wanted, const std::string& value) {
  tracing::Trace trace;
  const std::array operands{given(trace, value), given(trace, "ramp[0]"), given(trace, "ramp[1]"),
                            given(trace, "ramp[2]")};
  return printed(trace,
                 quantile_term(tracing::Sloped{operands[0], 1.0F}, operands[1], operands[2], operands[3]),
                 wanted);
}

Traced traced_periodic(Wanted wanted) {
  tracing::Trace trace;
  const std::array operands{given(trace, "is_wave"), given(trace, "x[source]"),
                            given(trace, "weights[2 * i]"), given(trace, "weights[2 * i + 1]"),
                            given(trace, "biases[i]")};
  const tracing::PeriodicOutput output = std::apply(tracing::periodic_output, operands);
  return printed(trace, tracing::Sloped{output.value, output.by_phase * operands[2]}, wanted);
}

Traced traced_encoding(InputShape shape, Wanted wanted, const std::string& value, const std::string& shift,
                       const std::string& scale) {
  tracing::Trace trace;
  const std::array operands{given(trace, value), given(trace, shift), given(trace, scale)};
  return printed(trace, encode(shape, tracing::Sloped{operands[0], 1.0F}, operands[1], operands[2]), wanted);
}

}  // namespace sprintnn::c
