#include "formats/onnx/traced.hpp"

#include <algorithm>
#include <stdexcept>
#include <tuple>
#include <vector>

#include "step/step_values.hpp"

namespace sprintnn::onnx {
namespace tracing {
namespace {

struct Real;

/// Keeps the names of one formula's values, so that those are as cheap to copy as the numbers they stand for.
struct Trace {
  GraphWriter& writer;
  std::vector<std::string> names = {};

  Real value(std::string name);
};

/// A value in the graph, or a number that is written only once a node reads it.
struct Real {
  Trace* trace = nullptr;
  std::size_t index = 0;
  float number = 0;

  Real(float value) : number(value) {}  // NOLINT(google-explicit-constructor): the formulas mix floats in.
  Real(Trace& in, std::size_t place) : trace(&in), index(place) {}

  [[nodiscard]] std::string name() const { return trace->names[index]; }
};

Real Trace::value(std::string name) {
  names.push_back(std::move(name));
  return {*this, names.size() - 1};
}

Real emit(const char* type, const std::vector<Real>& operands,
          const std::vector<Attribute>& attributes = {}) {
  const auto in_graph = std::ranges::find_if(operands, [](const Real& x) { return x.trace != nullptr; });
  if (in_graph == operands.end()) throw std::logic_error("a formula must compute its constants as floats");
  Trace& trace = *in_graph->trace;
  std::vector<std::string> names;
  names.reserve(operands.size());
  for (const Real& x : operands)
    names.push_back(x.trace != nullptr ? x.name() : trace.writer.number(x.number));
  return trace.value(trace.writer.node(type, names, attributes));
}

Real operator+(const Real& a, const Real& b) { return emit("Add", {a, b}); }
Real operator-(const Real& a, const Real& b) { return emit("Sub", {a, b}); }
Real operator*(const Real& a, const Real& b) { return emit("Mul", {a, b}); }
Real operator/(const Real& a, const Real& b) { return emit("Div", {a, b}); }
Real operator<(const Real& a, const Real& b) { return emit("Less", {a, b}); }
Real operator>(const Real& a, const Real& b) { return emit("Greater", {a, b}); }
Real operator-(const Real& x) { return emit("Neg", {x}); }

Real select(const Real& condition, const Real& a, const Real& b) { return emit("Where", {condition, a, b}); }
Real max(const Real& a, const Real& b) { return emit("Max", {a, b}); }
Real abs(const Real& x) { return emit("Abs", {x}); }
Real sqrt(const Real& x) { return emit("Sqrt", {x}); }
Real exp(const Real& x) { return emit("Exp", {x}); }
Real log(const Real& x) { return emit("Log", {x}); }
Real log1p(const Real& x) { return log(x + 1.0F); }
Real tanh(const Real& x) { return emit("Tanh", {x}); }
Real sin(const Real& x) { return emit("Sin", {x}); }
Real cos(const Real& x) { return emit("Cos", {x}); }

/// A number for each column. Those that change nothing make no node.
using Columns = std::span<const float>;

Real by_column(const char* type, const Real& x, Columns numbers) {
  return emit(type, {x, x.trace->value(x.trace->writer.floats(numbers))});
}
Real operator-(const Real& x, Columns shifts) {
  return std::ranges::count(shifts, 0.0F) == std::ssize(shifts) ? x : by_column("Sub", x, shifts);
}
Real operator*(const Real& x, Columns scales) {
  return std::ranges::count(scales, 1.0F) == std::ssize(scales) ? x : by_column("Mul", x, scales);
}
Real is_equal(const Real& x, Columns numbers) { return by_column("Equal", x, numbers); }
Real is_nan(const Real& x) { return emit("IsNaN", {x}); }
Real as_number(const Real& condition) {
  return emit("Cast", {condition}, {{"to", Index{proto::TensorProto::FLOAT}}});
}
Real zero_where(const Real& condition, const Real& x) { return select(condition, 0.0F, x); }
Real clamp(const Real& x, float low, float high) { return emit("Clip", {x, low, high}); }

#define SPRINTNN_FORMULA inline
#include "expr/encodings.inl"
#include "expr/formulas.inl"
#undef SPRINTNN_FORMULA

template <class Formula, int kArguments>
Real value_of(const Real& z, const std::array<float, 2>& arguments) {
  if constexpr (kArguments == 0) {
    return Formula::at(z).value;
  } else {
    return Formula::at(z, arguments[0], arguments[1]).value;
  }
}

#define SPRINTNN_VALUE_OF(enumerator, name, formula, arguments) value_of<formula, arguments>,
constexpr std::array kValueOf{SPRINTNN_UNARY_FUNCTIONS(SPRINTNN_VALUE_OF)};
#undef SPRINTNN_VALUE_OF

}  // namespace
}  // namespace tracing

std::string traced_function(GraphWriter& writer, const UnaryFunction& function, const std::string& z) {
  tracing::Trace trace{writer};
  return tracing::kValueOf.at(static_cast<std::size_t>(function.kind))(trace.value(z), function.arguments)
      .name();
}

std::string traced_quantile_terms(GraphWriter& writer, const std::string& values,
                                  std::span<const Ramp> ramps) {
  const auto all = [&](float Ramp::* member) {
    std::vector<float> numbers;
    for (const Ramp& ramp : ramps) numbers.push_back(ramp.*member);
    return numbers;
  };
  tracing::Trace trace{writer};
  return tracing::quantile_term<tracing::Real, tracing::Columns>(trace.value(values), all(&Ramp::shift),
                                                                 all(&Ramp::scale), all(&Ramp::height))
      .name();
}

std::string traced_periodic(GraphWriter& writer, const std::array<std::string, 5>& operands) {
  tracing::Trace trace{writer};
  const auto traced = [&](const auto&... names) {
    return std::apply(tracing::periodic_output, std::array{trace.value(names)...}).value.name();
  };
  return std::apply(traced, operands);
}

std::string traced_encoding(GraphWriter& writer, InputShape shape, const std::string& values,
                            std::span<const float> shifts, std::span<const float> scales) {
  tracing::Trace trace{writer};
  return tracing::encode(shape, trace.value(values), shifts, scales).name();
}

}  // namespace sprintnn::onnx
